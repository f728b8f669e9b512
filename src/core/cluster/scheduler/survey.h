#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/cluster/scheduler/node_filter.h"

namespace vmfit::cluster {

/// Why a pod has no node. It points into the pod.
struct Survey {
  /// How many nodes each constraint removed, the most first. A node counts under its first one, and a
  /// migration's source not at all.
  std::vector<std::pair<Rejection, std::int64_t>> removed;
  NodeId nearest = 0;
  std::vector<Rejection> ofNearest;
  Shortages shortages;  ///< Of the nearest node, if only resources keep the pod off it.

  const Rejection& cause() const { return ofNearest.front(); }
};

/// Nothing if a node passes. The cluster must have nodes.
std::optional<Survey> surveyNodes(const NodeFilter& filter);

/// "of 3 nodes, 2 are cordoned and 1 has too little free memory; on n3, the closest, memory needs ...".
std::string describe(const Survey& survey, const NodeState& nodes);

}  // namespace vmfit::cluster
