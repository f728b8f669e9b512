#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/cluster/scheduler/node_filter.h"

namespace vmfit::cluster {

/// A pod that looks for a node because another has to go.
struct Move {
  Pod pod;
  std::optional<PodId> source;  ///< Of a migration. It stays until the target has a node.
  bool needed = true;           ///< Otherwise it only competes for room, as a Deployment's new pod does.
};

/// A drain that is under way. Moves are made one at a time, and one that finds no node waits.
class Moves {
 public:
  /// In place of a node.
  static constexpr NodeId kWaiting = SIZE_MAX;
  static constexpr NodeId kStopped = SIZE_MAX - 1;

  /// `all` must outlive this.
  Moves(WhatIf cluster, std::span<const Move> all);

  std::size_t size() const { return all_.size(); }
  const Move& operator[](std::size_t move) const { return all_[move]; }
  const WhatIf& cluster() const { return cluster_; }
  const std::vector<NodeId>& targets() const { return targets_; }
  bool waits(std::size_t move) const { return targets_[move] == kWaiting; }
  bool isFinished() const;

  /// Moves are undone in reverse order.
  void make(std::size_t move, NodeId target);
  void undo(std::size_t move);

  NodeFilter filterFor(std::size_t move) const;
  /// The emptiest first, as they were before any move.
  std::vector<NodeId> feasibleNodes(std::size_t move, std::size_t most = SIZE_MAX);

  /// Whether the other moves can only ever take single nodes away from this one.
  bool isIndependent(std::size_t move) const { return influences_[move].widely.empty(); }
  bool allIndependent() const;
  /// The moves that bear on this one other than through room.
  const std::vector<std::size_t>& repelFromNode(std::size_t move) const { return influences_[move].byNode; }
  const std::vector<std::size_t>& influenceWidely(std::size_t move) const { return influences_[move].widely; }

  /// Packing is NP-hard, so each search may test only so many nodes.
  void startSearch();
  void spend(std::size_t tests) { budget_ -= static_cast<std::int64_t>(tests); }
  bool isExhausted() const { return budget_ < 0; }

 private:
  struct Influences {
    std::vector<std::size_t> byNode;
    std::vector<std::size_t> widely;
  };

  void findInfluences();

  WhatIf cluster_;
  std::span<const Move> all_;
  std::vector<NodeId> targets_;
  std::vector<Influences> influences_;
  std::int64_t budget_ = 0;
};

}  // namespace vmfit::cluster
