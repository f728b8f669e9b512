#include "core/cluster/drain/spare_nodes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

namespace vmfit::cluster {
namespace {

/// A sum that leaves out its largest few terms.
class TrimmedSum {
 public:
  explicit TrimmedSum(std::size_t leftOut) : leftOut_(leftOut) {}

  void add(double term) {
    largest_.push(term);
    if (largest_.size() <= leftOut_) return;
    sum_ += largest_.top();
    largest_.pop();
  }
  double value() const { return sum_; }

 private:
  std::size_t leftOut_;
  std::priority_queue<double, std::vector<double>, std::greater<>> largest_;
  double sum_ = 0;
};

/// What the rivals can put on nodes of one resource.
struct Pressure {
  std::vector<Amount> sums;  ///< Of the largest one, the largest two, and so on.
  bool fillsANode = false;
};

Pressure pressureOn(std::string_view resource, const Moves& moves, std::span<const std::size_t> rivals) {
  Pressure pressure;
  pressure.sums.reserve(rivals.size());
  for (const std::size_t rival : rivals)
    pressure.sums.push_back(amountIn(moves[rival].pod.requests, resource));
  std::ranges::sort(pressure.sums, std::greater());
  std::partial_sum(pressure.sums.begin(), pressure.sums.end(), pressure.sums.begin());
  return pressure;
}

/// The least that it takes to fill one node so far that the pod no longer fits.
struct Cost {
  double rivals = HUGE_VAL;
  double share = HUGE_VAL;  ///< Of all that the rivals request of one resource.
};

Cost costToFill(NodeId node, const Pod& pod, const WhatIf& cluster, std::vector<Pressure>& pressures) {
  Cost cost;
  for (std::size_t i = 0; i < pressures.size(); ++i) {
    const std::vector<Amount>& sums = pressures[i].sums;
    const Amount slack = cluster.free(node, pod.requests[i].resource) - pod.requests[i].amount;
    const auto enough = std::ranges::upper_bound(sums, slack);
    if (enough == sums.end()) continue;
    pressures[i].fillsANode = true;
    cost.rivals = std::min(cost.rivals, static_cast<double>(enough - sums.begin() + 1));
    cost.share = std::min(cost.share, static_cast<double>(slack) / static_cast<double>(sums.back()));
  }
  return cost;
}

}  // namespace

/// To take all its nodes, the rivals must be enough both in number and in volume. Each that repels it takes
/// one node for nothing.
bool keepsANode(Moves& moves, std::size_t move, const std::function<bool(std::size_t)>& isRival) {
  constexpr double kRoundingError = 1e-6;
  const auto counts = [&](std::size_t other) {
    return other != move && moves.waits(other) && isRival(other);
  };
  std::vector<std::size_t> rivals;
  for (std::size_t other = 0; other < moves.size(); ++other) {
    if (counts(other)) rivals.push_back(other);
  }
  const Pod& pod = moves[move].pod;
  std::vector<Pressure> pressures;
  pressures.reserve(pod.requests.size());
  for (const Request& request : pod.requests)
    pressures.push_back(pressureOn(request.resource, moves, rivals));

  const auto repelling = static_cast<std::size_t>(std::ranges::count_if(moves.repelFromNode(move), counts));
  TrimmedSum number(repelling);
  TrimmedSum volume(repelling);
  const NodeState& state = moves.cluster().state();
  const NodeFilter filter = moves.filterFor(move);
  moves.spend(moves.size() + state.size() * pod.scheduling.spread.size());
  for (std::size_t rank = 0; rank < state.size(); ++rank) {
    moves.spend(1);
    if (!filter.passes(state.ranked(rank))) continue;
    const Cost cost = costToFill(state.ranked(rank), pod, moves.cluster(), pressures);
    number.add(cost.rivals);
    volume.add(cost.share);
    const auto resources = static_cast<double>(std::ranges::count(pressures, true, &Pressure::fillsANode));
    if (number.value() > static_cast<double>(rivals.size()) || volume.value() > resources + kRoundingError)
      return true;
  }
  return false;
}

}  // namespace vmfit::cluster
