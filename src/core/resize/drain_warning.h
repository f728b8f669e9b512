#pragma once

#include <optional>
#include <string>

#include "core/cluster/workload_set.h"
#include "core/resize/forecast.h"

namespace vmfit::resize {

/// If the VM's node could be drained before the edit, and not after it. The VM is found in the set by its
/// name.
Result<std::optional<std::string>> drainWarning(const cluster::WorkloadSet& set,
                                                const api::Workload& workload, const ResizeRequest& edit);

}  // namespace vmfit::resize
