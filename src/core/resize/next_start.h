#pragma once

#include <span>

#include "core/resize/forecast.h"

// These throw Overflow.
namespace vmfit::plan {

/// The VM's namespace, where each quota's use includes `neighbours`, and the VM itself if it `runs`.
model::NamespaceContext namespaceInUse(const model::Workload& workload, bool runs,
                                       std::span<const model::Workload* const> neighbours,
                                       const sizing::Environment& env);

/// Refuses an edit after which the VM would not start right, and warns of what else it would lose.
void checkEditedVm(Forecast& forecast, const model::Workload& workload,
                   std::span<const model::Workload* const> neighbours, const sizing::Environment& env);

}  // namespace vmfit::plan
