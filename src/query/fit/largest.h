#pragma once

#include "query/fit/fit.h"
#include "query/fit/trial.h"

// These throw Overflow.
namespace vmfit::fit {

/// Nothing for a VM that KubeVirt refuses.
std::optional<Sized> sizeOf(const api::Workload& workload, const sizing::Environment& env);

/// A VM grows by its guest, or within the series of its instancetype; a Kata pod by the memory limit of its
/// largest container.
Bound<Sized> largestGuest(const Trial& trial, Bytes step);

Bound<std::int64_t> mostReplicas(const Trial& trial);

}  // namespace vmfit::fit
