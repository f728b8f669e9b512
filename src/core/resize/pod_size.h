#pragma once

#include "core/resize/obstacle.h"
#include "core/resize/planner.h"

// What `compute` must have for a size. CPU and memory only. These throw Overflow.
namespace vmfit::plan {

/// What a launcher that was made now, for this VMI at this size, would have.
model::Resources computeAt(const model::Instance& vmi, const model::VmSize& size,
                           const sizing::Environment& env);

/// `predicted` and the surplus, for the requests and limits that `present` has: none can be added or removed.
model::Resources withSurplus(const model::Resources& predicted, const model::Resources& surplus,
                             const model::Resources& present);

/// The larger of each.
model::Resources atLeast(const model::Resources& resources, const model::Resources& floor);

/// The pod with these in its `compute`.
model::PodSpec withCompute(model::PodSpec pod, const model::Resources& compute);

/// A spec that the kubelet has turned down is not what the pod has.
const model::Resources& settledResources(const model::Launcher& pod);

/// The size that the VM has in this pod, as far as is recorded.
model::VmSize presentSize(const model::Instance& vmi, const model::RecordedPod& recorded);

/// As the record has it, or as it is to be recorded before the pod's first resize.
model::RecordedPod recordedPod(const Observed& observed, const model::Launcher& pod,
                               const sizing::Environment& env);

/// What the pod has, less the room that an attempt has left in it and the guest has not been recorded to use.
model::Resources baseResources(const Observed& observed, const model::Launcher& pod,
                               const sizing::Environment& env);

/// What a pod that has `present` is to have once the VM has gone from one size to the other.
model::Resources resourcesAfter(const model::Instance& vmi, const model::Resources& present,
                                const model::RecordedPod& recorded, const model::VmSize& from,
                                const model::VmSize& to, const sizing::Environment& env);

/// What keeps this pod from being given `compute`, or the guest from growing into it.
std::optional<Cause> podObstacle(const model::Instance& vmi, const model::Launcher& pod,
                                 const model::VmSize& to, const model::Resources& compute,
                                 const sizing::Environment& env);

}  // namespace vmfit::plan
