#pragma once

#include "query/why/workload_evidence.h"

// Each `explain` function knows one family of causes. They throw Overflow.
namespace vmfit::why {

/// What a fix leaves to spare, and the unit that it is rounded to.
inline constexpr Bytes kSpare = 64_Mi;

inline std::optional<Bytes> limitHit(const api::Kill& kill) {
  return kill.limit == api::Kill::Limit::Pod || !kill.containerLimit ? kill.podLimit : kill.containerLimit;
}

inline Cause explained(Cause cause, std::string message, MoreMemory moreMemory, std::string fix) {
  cause.message = std::move(message);
  cause.moreMemory = std::move(moreMemory);
  cause.fix = std::move(fix);
  return cause;
}

/// OOM kills, from the KillRecord and from the status of pods: the latest of each container.
std::vector<Cause> explainKills(const WorkloadEvidence& known);

/// For `cause.kill`, at a limit that holds KubeVirt's QEMU: what filled it, and how much more it takes.
void explainHypervisorKill(Cause& cause, const WorkloadEvidence& known);

/// A pod or a VMI that the API server refused. One refusal can have several causes.
std::vector<Cause> explainRefusal(const Report& report, const WorkloadEvidence& known);

/// A pod that got no node, was evicted or was preempted.
std::optional<Cause> explainScheduling(const Report& report, const WorkloadEvidence& known);

/// That, or what KubeVirt, libvirt, QEMU or Kata reported.
std::optional<Cause> explainFailure(const Report& report, const WorkloadEvidence& known);
/// A hypervisor of which only the exit code in a pod's status tells that it has ended.
std::optional<Cause> explainTermination(const ObjectStatus& status, const WorkloadEvidence& known);

/// vmfit's own attempt to resize in place, unless that is going well.
std::optional<Cause> explainResize(const WorkloadEvidence& known);

/// What follows `lead` in a message, up to one of `ends`; empty if `lead` is not there.
std::string_view after(std::string_view message, std::string_view lead, std::string_view ends);

}  // namespace vmfit::why
