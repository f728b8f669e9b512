#pragma once

#include "core/resize/obstacle.h"
#include "core/resize/planner.h"

// What `compute` must have for a size. CPU and memory only. These throw Overflow.
namespace vmfit::resize {

/// What a launcher that was made now, for this VMI at this size, would have.
api::Resources computeAt(const api::Instance& vmi, const api::VmSize& size, const sizing::Environment& env);

/// `predicted` and the surplus, for the requests and limits that `present` has: none can be added or removed.
api::Resources withSurplus(const api::Resources& predicted, const api::Resources& surplus,
                           const api::Resources& present);

/// The larger of each.
api::Resources atLeast(const api::Resources& resources, const api::Resources& floor);

/// The pod with these in its `compute`.
api::PodSpec withCompute(api::PodSpec pod, const api::Resources& compute);

/// A spec that the kubelet has turned down is not what the pod has.
const api::Resources& settledResources(const api::Launcher& pod);

/// The size that the VM has in this pod, as far as is recorded.
api::VmSize presentSize(const api::Instance& vmi, const api::RecordedPod& recorded);

/// As the record has it, or as it is to be recorded before the pod's first resize.
api::RecordedPod recordedPod(const Observed& observed, const api::Launcher& pod,
                             const sizing::Environment& env);

/// What the pod has, less the room that an attempt has left in it and the guest has not been recorded to use.
api::Resources baseResources(const Observed& observed, const api::Launcher& pod,
                             const sizing::Environment& env);

/// What a pod that has `present` is to have once the VM has gone from one size to the other.
api::Resources resourcesAfter(const api::Instance& vmi, const api::Resources& present,
                              const api::RecordedPod& recorded, const api::VmSize& from,
                              const api::VmSize& to, const sizing::Environment& env);

/// What keeps this pod from being given `compute`, or the guest from growing into it.
std::optional<Obstacle> podObstacle(const api::Instance& vmi, const api::Launcher& pod, const api::VmSize& to,
                                    const api::Resources& compute, const sizing::Environment& env);

}  // namespace vmfit::resize
