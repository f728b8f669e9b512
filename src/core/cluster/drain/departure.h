#pragma once

#include "core/cluster/drain/evacuation.h"
#include "core/cluster/drain/moves.h"

namespace vmfit::cluster {

/// What one pod does when its node is drained or fails, before any node is looked for.
struct Departure {
  std::optional<Evacuation::Vm> vm;  ///< Nothing for a pod that is no VM.
  std::optional<Move> move;
  bool stays = false;    ///< As a DaemonSet's pod does in a drain.
  bool unknown = false;  ///< Its VM is not given, cannot be sized, or is on its way here.
  std::vector<std::string> assumptions;
};

/// Throws Overflow.
Departure departureOf(PodId id, Disruption disruption, const ClusterState& cluster);

}  // namespace vmfit::cluster
