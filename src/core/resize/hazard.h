#pragma once

#include <vector>

#include "core/resize/obstacle.h"

namespace vmfit::resize {

/// The ways in which KubeVirt could harm the running guest once its VM asks for `to`. It passes on whichever
/// of sockets and memory it can, even if the other takes a restart.
std::vector<Obstacle> hazardsOf(const api::Instance& vmi, const api::VmSize& from, const api::VmSize& to,
                                const sizing::Environment& env);

}  // namespace vmfit::resize
