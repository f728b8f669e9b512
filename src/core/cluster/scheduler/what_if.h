#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/cluster/scheduler/node_state.h"

namespace vmfit::cluster {

/// A NodeState in which some pods came or went, and some nodes were cordoned. It copies none of that state.
class WhatIf {
 public:
  struct Added {
    const Pod* pod = nullptr;
    NodeId node = 0;
    std::int64_t count = 1;
  };

  explicit WhatIf(const NodeState& state) : state_(&state) {}

  const NodeState& state() const { return *state_; }

  void cordon(NodeId node) { cordoned_.push_back(node); }
  bool isCordoned(NodeId node) const;

  void remove(PodId id);
  void restore(PodId id);
  bool isRemoved(PodId id) const { return removed_.contains(id); }

  /// The pod must outlive this.
  void add(const Pod& pod, NodeId node, std::int64_t count = 1);
  void undoLastAdd();
  const std::vector<Added>& added() const { return added_; }

  Amount requested(NodeId node, std::string_view resource) const;
  Amount free(NodeId node, std::string_view resource) const;
  /// How many such pods the node's resources hold beside what it has, up to `most`.
  std::int64_t room(NodeId node, const Pod& pod, std::int64_t most) const;

 private:
  void change(NodeId node, const Pod& pod, std::int64_t count);

  const NodeState* state_;
  std::vector<NodeId> cordoned_;
  std::unordered_set<PodId> removed_;
  std::vector<Added> added_;
  std::vector<NodeId> relieved_;  ///< Those from which a pod was ever removed.
  std::unordered_multimap<NodeId, std::pair<const Pod*, std::int64_t>> changes_;
};

}  // namespace vmfit::cluster
