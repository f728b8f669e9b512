#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/base/amount.h"
#include "core/base/result.h"

// The start gate is a container in the launcher's pod. KubeVirt starts no domain until it is ready.
//
// The gate says that it is waiting by setting its own soft lock limit to zero, and the agent answers by
// raising that. So the two share no file, socket or credential, and the agent needs no further privilege.
namespace vmfit::agent {

inline constexpr Bytes kGateOpenLimit = 4_Ki;

struct GateOptions {
  /// How long to wait for the agent.
  std::chrono::milliseconds timeLimit = std::chrono::seconds(60);
  /// How long to wait for a launcher that has not been seen yet.
  std::chrono::milliseconds launcherTimeLimit = std::chrono::minutes(7);
  std::chrono::milliseconds launcherInterval = std::chrono::seconds(2);
  /// The launcher listens in this folder for as long as it lives.
  std::string launcherSockets = "/var/run/kubevirt/sockets/";
  /// The abstract socket on which the gate answers its probe.
  std::string socketName = "vmfit-gate";
};

/// The gate container's process. Returns when the launcher has ended, because a pod with a running container
/// keeps its resources; or when `stopped` says so.
Result<void> runGate(const GateOptions& options, const std::function<bool()>& stopped);

/// The gate's startup probe, which waits for the gate to open. If it opened without the agent, the first
/// probe fails and says so: the kubelet makes that an Event, for which the pod itself has no credentials.
Result<void> probeGate(const GateOptions& options);

}  // namespace vmfit::agent
