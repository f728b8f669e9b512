#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/context.h"
#include "core/api/installation.h"
#include "core/api/kubevirt_config.h"
#include "core/api/policy.h"
#include "core/base/timestamp.h"

// What `vmfit doctor` has seen of a cluster.
namespace vmfit::doctor {

/// Why something could not be looked at. What does not exist has been seen: it is an empty value.
struct Unseen {
  std::string message;
  std::string fix;
};

template <typename T>
using Seen = tl::expected<T, Unseen>;

struct ObservedNode {
  std::string name;
  std::string kubelet;
  bool takesVms = false;
};

struct KubeVirt {
  std::string name;  ///< With its namespace.
  Result<api::KubeVirtConfig> config;
  std::string targetVersion;
  bool rollingOut = false;
  bool evicts = false;  ///< Evict is among the `workloadUpdateMethods`.
};

struct Policy {
  std::string name;
  Result<api::Policy> spec;
};

struct Webhook {
  std::string name;
  std::string host;  ///< What its certificate must be for.
  std::string path;
  std::string caBundle;  ///< In base64.
  bool failsOpen = false;
  bool reinvoked = false;
  bool takesPods = false;
  bool takesVmis = false;
  bool takesVmiUpdates = false;
  bool takesVms = false;
  bool takesScaling = false;
  api::Selector namespaces;
};

struct WebhookConfiguration {
  std::string name;
  bool ours = false;
  std::string version;
  Result<api::Installation> settings;  ///< Of vmfit's mutating one.
  std::vector<Webhook> webhooks;

  bool selectsNamespaces() const;
  /// Whether all its webhooks are called for a namespace with these labels.
  bool serves(const api::Labels& ns) const;
};

/// The Deployment or DaemonSet of one of vmfit's parts.
struct Part {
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
  bool ready = false;
};

struct Lease {
  std::string holder;
  std::optional<Timestamp> renewed;
  std::chrono::seconds duration{};
  bool seenToChange = false;  ///< Between two looks, which tells even if this machine's clock is off.

  bool isLive(Timestamp now) const;
};

struct Lifetime {
  Timestamp from;
  Timestamp until;
};

/// What one webhook's caBundle says of the serving certificate.
struct Trust {
  std::string webhook;
  std::optional<Lifetime> authority;  ///< The one that lasts longest; unset if the bundle holds none.
  std::string objection;              ///< Why the serving certificate does not verify.
};

struct Certificates {
  std::string secret;
  Seen<std::optional<Lifetime>> serving;
  std::vector<Trust> trust;
};

/// How a dry run that vmfit's webhook must change came back.
struct Probe {
  enum class Outcome : std::uint8_t { Answered, Untouched, CallFailed };

  Outcome outcome = Outcome::Untouched;
  std::string kind;
  std::string ns;
  std::string quote;  ///< The API server's, for a call that failed.
};

struct HeldVm {
  bool ours = false;
  bool migrating = false;
  std::optional<Timestamp> since;
};

/// Keeps nothing of a VM that is running and not held.
struct Fleet {
  std::set<std::string> nodes;         ///< Those that have VMIs.
  std::map<std::string, HeldVm> held;  ///< By namespace and name.
  std::vector<std::string> gatedUids;  ///< Of VMIs whose first pod or migration target may be at its gate.
  std::optional<Unseen> unseenRecords;
};

/// A launcher whose gate has not opened.
struct GatedPod {
  std::string obstacle;  ///< Why the gate's container does not run, such as ImagePullBackOff.
  std::optional<Timestamp> since;
};

/// All that a CRD lets objects have or do: "v1alpha1 .spec.pod.name".
using Outline = std::set<std::string>;

struct Observations {
  Timestamp now;
  std::string ownVersion;
  std::string ns;  ///< vmfit's.

  std::string kubernetes;
  Seen<bool> resizesPods;
  Seen<std::vector<ObservedNode>> nodes;
  Seen<std::map<std::string, api::Labels>> namespaces;
  Seen<std::vector<KubeVirt>> kubevirts;
  Seen<std::map<std::string, Outline>> definitions;  ///< vmfit's CRDs, by name.
  Seen<std::vector<Policy>> policies;

  Seen<std::vector<WebhookConfiguration>> mutating;
  Seen<std::vector<WebhookConfiguration>> validating;
  /// The names of vmfit's ValidatingAdmissionPolicies that exist, and that a binding enforces.
  Seen<std::set<std::string>> admissionPolicies;
  Seen<std::optional<Part>> webhook;
  Seen<std::optional<Part>> controller;
  Seen<std::optional<Part>> agent;
  Seen<std::vector<AgentPod>> agentPods;
  Seen<std::optional<Lease>> lease;
  Certificates certificates;
  Seen<Probe> probe;

  Seen<Fleet> fleet;
  Seen<std::map<std::string, GatedPod>> gatedPods;
  Seen<std::map<api::ObjectRef, Bytes>> missingOverhead;

  bool rescues() const { return controller && *controller && (*controller)->flag("--rescue"); }
};

/// The KubeVirt, the policies and the namespaces that could be read.
api::Context contextOf(const Observations& seen);

/// vmfit's own among these, or null.
const WebhookConfiguration* ownAmong(const Seen<std::vector<WebhookConfiguration>>& configurations);

}  // namespace vmfit::doctor
