#pragma once

#include "core/cluster/drain/moves.h"

namespace vmfit::cluster {

/// The best case of a drain.
struct Plan {
  std::vector<NodeId> targets;  ///< For each needed move a node, or kStopped.
  std::int64_t stops = 0;
  std::int64_t fewestStops = 0;  ///< What the search has proved. It equals `stops` unless that gave up.
};

/// Looks for targets for all needed moves, and failing that for the fewest VMs to stop. Leaves `moves` as it
/// was.
Plan findPlan(Moves& moves);

}  // namespace vmfit::cluster
