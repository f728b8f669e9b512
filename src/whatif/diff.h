#pragma once

#include "whatif/difference.h"
#include "whatif/world.h"

namespace vmfit::whatif {

/// Workloads are matched by kind, namespace and name. Fails only where a total overflows.
Result<Difference> diff(const World& before, const World& after, const ForEach& forEach = oneByOne);

}  // namespace vmfit::whatif
