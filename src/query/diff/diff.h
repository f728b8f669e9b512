#pragma once

#include "core/cluster/workload_set.h"
#include "query/diff/difference.h"

namespace vmfit::diff {

/// Workloads are matched by kind, namespace and name. Fails only where a total overflows.
Result<Difference> diff(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                        const cluster::ForEach& forEach = cluster::oneByOne);

}  // namespace vmfit::diff
