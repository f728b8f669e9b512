#pragma once

#include <functional>

#include "core/cluster/drain/moves.h"

namespace vmfit::cluster {

/// Whether a move is sure to keep one of the nodes that it has now, wherever its rivals go. False proves
/// nothing. The rivals are the other moves that wait and that `isRival` accepts. They must bear on it only
/// through room, and through anti-affinity by hostname.
bool keepsANode(Moves& moves, std::size_t move, const std::function<bool(std::size_t)>& isRival);

}  // namespace vmfit::cluster
