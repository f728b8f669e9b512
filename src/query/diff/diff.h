#pragma once

#include "core/cluster/workload_set.h"
#include "query/diff/difference.h"

namespace vmfit::whatif {

/// Workloads are matched by kind, namespace and name. Fails only where a total overflows.
Result<Difference> diff(const World& before, const World& after, const ForEach& forEach = oneByOne);

}  // namespace vmfit::whatif
