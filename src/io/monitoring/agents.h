#pragma once

#include <set>
#include <string>

#include "io/kube/client.h"
#include "query/top/usage.h"

namespace vmfit::monitoring {

inline constexpr std::string_view kAgentLabels =
    "app.kubernetes.io/name=vmfit,app.kubernetes.io/component=agent";

struct AgentScope {
  std::string vmfitNamespace;   ///< Where the agents run.
  std::set<std::string> nodes;  ///< Empty for all.
  kube::Duration timeout{};     ///< For each agent.
};

/// The namespace of the webhook's Service; the usual one where this user may not see that.
std::string findVmfitNamespace(kube::Client& client);

/// Reads every agent's metrics through the API server's pod proxy. An agent that fails is part of the
/// result; having no agent, or no right to any, is an error.
Result<top::Usage> scrapeAgents(kube::Client& client, const AgentScope& scope);

/// Adds the running VMIs of nodes from which there are no readings, with all their sizes unknown. Kata pods
/// are not looked for, and a user who may not list VMIs gets none.
Result<void> addUnmeasuredVms(kube::Client& client, const std::string& ns, const std::string& labelQuery,
                              top::Usage& usage);

}  // namespace vmfit::monitoring
