#pragma once

#include "query/why/workload_evidence.h"

// Each of these knows one family of causes. They throw Overflow.
namespace vmfit::why {

/// OOM kills, from the KillRecord and from the status of pods: the latest of each container.
std::vector<Cause> explainKills(const WorkloadEvidence& known);

/// A pod or a VMI that the API server refused. One refusal can have several causes.
std::vector<Cause> explainRefusal(const Remark& remark, const WorkloadEvidence& known);

/// What the scheduler, the kubelet, KubeVirt, libvirt, QEMU or Kata reported.
std::optional<Cause> explainFailure(const Remark& remark, const WorkloadEvidence& known);
/// A hypervisor that ended without a word.
std::optional<Cause> explainEnding(const Trace& pod, const WorkloadEvidence& known);

/// vmfit's own attempt to resize in place, unless that is going well.
std::optional<Cause> explainResize(const WorkloadEvidence& known);

/// What follows `lead` in a message, up to one of `ends`; empty if `lead` is not there.
std::string_view after(std::string_view message, std::string_view lead, std::string_view ends);

}  // namespace vmfit::why
