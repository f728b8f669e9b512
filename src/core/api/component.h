#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/field.h"

// The objects by which vmfit's own components run.
namespace vmfit::api {

/// The Deployment or DaemonSet of the webhook, the controller or the agent.
struct Component {
  std::string image;
  std::vector<std::string> arguments;
  std::string mountedSecret;
  std::int64_t wanted = 0;  ///< Of a Deployment, like `ready`.
  std::int64_t ready = 0;
  std::int64_t outdated = 0;  ///< Pods that were made from an earlier template.

  /// The value of --NAME=VALUE, which is empty for a bare --NAME.
  std::optional<std::string_view> flag(std::string_view name) const;
};

struct AgentPod {
  std::string node;
  std::string image;
  std::optional<bool> ready;  ///< Unset until the kubelet has told.
  std::string name;
  std::string phase;
  std::int64_t metricsPort = 0;
};

/// All that a CustomResourceDefinition lets objects have or do: "v1alpha1 .spec.pod.name". An API server
/// silently drops a field that is not among them.
using CrdFields = std::set<std::string>;

Component readComponent(const Field& object);
AgentPod readAgentPod(const Field& pod);
CrdFields readCrdFields(const Field& definition);
/// In base64; empty where absent.
std::string_view secretValue(const Field& secret, std::string_view key);

}  // namespace vmfit::api
