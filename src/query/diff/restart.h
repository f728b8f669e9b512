#pragma once

#include "core/cluster/cluster_state.h"

namespace vmfit::diff {

struct Clusters {
  cluster::ClusterState before;
  cluster::ClusterState after;
};

/// Both sides once every pod that runs has been made anew. A quota's status counts the pods as they are, and
/// a running VM meets a change only at its next start. Throws Overflow.
Clusters restartAll(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                    const cluster::ForEach& forEach);

}  // namespace vmfit::diff
