#pragma once

#include "core/cluster/drain/moves.h"

namespace vmfit::cluster {

/// The worst case of a drain.
struct DeadEnd {
  std::optional<std::size_t>
      leftBehind;       ///< A needed move that some order and choice of nodes leaves without one.
  bool decided = true;  ///< False if the search gave up before it found one.
};

/// Leaves `moves` as it was.
DeadEnd findDeadEnd(Moves& moves);

}  // namespace vmfit::cluster
