#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/cluster/drain/evacuation.h"

namespace vmfit::drain {

using cluster::Evacuation;

/// With more ways to choose the nodes that fail, the question is refused.
inline constexpr std::int64_t kMostCombinations = 100'000;

struct DrainQuestion {
  std::vector<std::string>
      nodes;  ///< Drained together. With `lose`, those that may fail. Empty for each node.
  std::int64_t lose = 0;
};

struct NodeVerdict {
  cluster::NodeId node = 0;
  std::vector<cluster::NodeId> together;  ///< All nodes that go at once: with `lose`, its worst combination.
  std::shared_ptr<const Evacuation> evacuation;
};

/// The memory of one node.
struct NodeFill {
  std::string name;
  std::optional<Bytes> allocatable;
  Bytes before;
  Bytes after;  ///< Where there are several cases, in the one that adds most.
};

struct Drain {
  std::int64_t lose = 0;
  bool together = false;  ///< All of `nodes` share one evacuation.
  std::vector<NodeVerdict> nodes;
  std::vector<NodeFill> fills;  ///< Of all nodes, by their id.
  std::vector<std::string> assumptions;

  const std::string& nameOf(cluster::NodeId node) const { return fills[node].name; }
  std::int64_t count(Evacuation::Verdict verdict) const;
};

Result<Drain> canDrain(const cluster::WorkloadSet& set, const DrainQuestion& question,
                       const cluster::ForEach& forEach = cluster::oneByOne);

}  // namespace vmfit::drain
