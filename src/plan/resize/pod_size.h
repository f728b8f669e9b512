#pragma once

#include "model/running.h"
#include "sizing/environment.h"

// What `compute` must have for a size. CPU and memory only. These throw Overflow.
namespace vmfit::plan {

/// What a launcher that was made now, for this VMI at this size, would have.
model::Resources computeAt(const model::Instance& vmi, const model::VmSize& size,
                           const sizing::Environment& env);

/// What `has` exceeds `predicted` by.
model::Resources surplusOver(const model::Resources& has, const model::Resources& predicted);

/// `predicted` and the surplus, for the requests and limits that `present` has: none can be added or removed.
model::Resources withSurplus(const model::Resources& predicted, const model::Resources& surplus,
                             const model::Resources& present);

/// The larger of each.
model::Resources atLeast(const model::Resources& resources, const model::Resources& floor);

/// The pod with these in its `compute`.
model::PodSpec withCompute(model::PodSpec pod, const model::Resources& compute);

}  // namespace vmfit::plan
