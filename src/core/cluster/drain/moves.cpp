#include "core/cluster/drain/moves.h"

#include <algorithm>

namespace vmfit::cluster {
namespace {

constexpr std::int64_t kNodeTestsInSearch = 400'000;

bool hasTerms(const Pod& pod) {
  const api::Scheduling& scheduling = pod.scheduling;
  return !scheduling.podAffinity.empty() || !scheduling.podAntiAffinity.empty() || !scheduling.spread.empty();
}

}  // namespace

Moves::Moves(WhatIf cluster, std::span<const Move> all)
    : cluster_(std::move(cluster)), all_(all), targets_(all.size(), kWaiting), influences_(all.size()) {
  findInfluences();
}

void Moves::findInfluences() {
  const NodeState& state = cluster_.state();
  const auto consider = [&](std::size_t other, std::size_t move) {
    const Pod& pod = all_[move].pod;
    Influence influence = influenceOf(all_[other].pod, pod, state.context());
    if (const auto source = all_[other].source)
      influence = std::max(influence, influenceOf(*state.pods()[*source].pod, pod, state.context()));
    if (influence == Influence::None) return;
    (influence == Influence::RepelsFromNode ? influences_[move].byNode : influences_[move].widely)
        .push_back(other);
  };
  std::vector<bool> constrained;
  for (const Move& move : all_)
    constrained.push_back(hasTerms(move.pod) || (move.source && hasTerms(*state.pods()[*move.source].pod)));
  for (std::size_t one = 0; one < size(); ++one) {
    for (std::size_t other = 0; constrained[one] && other < size(); ++other) {
      if (other == one) continue;
      consider(other, one);
      if (!constrained[other]) consider(one, other);
    }
  }
}

bool Moves::isFinished() const {
  for (std::size_t move = 0; move < size(); ++move) {
    if (all_[move].needed && waits(move)) return false;
  }
  return true;
}

bool Moves::allIndependent() const {
  return std::ranges::all_of(influences_, [](const Influences& each) { return each.widely.empty(); });
}

void Moves::make(std::size_t move, NodeId target) {
  targets_[move] = target;
  if (target != kStopped) cluster_.add(all_[move].pod, target);
  if (const auto source = all_[move].source) cluster_.remove(*source);
}

void Moves::undo(std::size_t move) {
  if (std::exchange(targets_[move], kWaiting) != kStopped) cluster_.undoLastAdd();
  if (const auto source = all_[move].source) cluster_.restore(*source);
}

NodeFilter Moves::filterFor(std::size_t move) const {
  const auto source = all_[move].source;
  return {cluster_, all_[move].pod,
          source ? std::optional(cluster_.state().pods()[*source].node) : std::nullopt};
}

std::vector<NodeId> Moves::feasibleNodes(std::size_t move, std::size_t most) {
  const NodeState& state = cluster_.state();
  const NodeFilter filter = filterFor(move);
  std::vector<NodeId> nodes;
  std::size_t rank = 0;
  for (; rank < state.size() && nodes.size() < most; ++rank) {
    if (filter.passes(state.ranked(rank))) nodes.push_back(state.ranked(rank));
  }
  spend(rank + size() + state.size() * all_[move].pod.scheduling.spread.size());
  return nodes;
}

void Moves::startSearch() { budget_ = kNodeTestsInSearch; }

}  // namespace vmfit::cluster
