#pragma once

#include <span>

#include "core/cluster/cluster_state.h"
#include "core/resize/forecast.h"

// These throw Overflow.
namespace vmfit::resize {

/// The VM's namespace with `neighbours` started, and the VM itself if it `runs`.
cluster::ClusterState clusterAround(const api::Workload& workload, bool runs,
                                    std::span<const api::Workload* const> neighbours,
                                    const sizing::Environment& env);

/// Refuses an edit after which the VM would not start right, and warns of what else it would lose.
void checkEditedVm(Forecast& forecast, const api::Workload& workload,
                   std::span<const api::Workload* const> neighbours, const sizing::Environment& env);

}  // namespace vmfit::resize
