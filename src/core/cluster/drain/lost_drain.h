#pragma once

#include <optional>
#include <string>

#include "core/cluster/drain/evacuation.h"

namespace vmfit::cluster {

/// A node that a change makes harder to drain.
struct LostDrain {
  std::string node;
  Evacuation::Verdict verdict = Evacuation::Verdict::Stuck;  ///< Afterwards.
  std::string reason;
};

/// Both clusters have been scheduled, and `node` is an id in the later one. Throws Overflow.
std::optional<LostDrain> lostDrainOf(NodeId node, const ClusterState& before, const ClusterState& after);

}  // namespace vmfit::cluster
