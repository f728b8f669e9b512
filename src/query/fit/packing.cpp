#include "query/fit/packing.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

namespace vmfit::fit {
namespace {

using cluster::Amount;
using Amounts = std::vector<Amount>;

/// The pods of one size.
struct Shape {
  Amounts size;
  double weight = 0;         ///< Its share of a node, with scarce resources counting most.
  std::size_t dominant = 0;  ///< The resource that adds most to that.
  std::deque<const cluster::Pod*> pods;
};

std::vector<Shape> shapesOf(std::span<const PodGroup> groups, const cluster::Requests& node,
                            double scarcityPower) {
  std::map<Amounts, Shape> bySize;
  std::vector<double> nodesFor(node.size());
  for (const auto& [pod, replicas] : groups) {
    Amounts size;
    for (std::size_t i = 0; i < node.size(); ++i) {
      size.push_back(amountIn(pod.requests, node[i].resource));
      nodesFor[i] += static_cast<double>(size[i] * replicas) / static_cast<double>(node[i].amount);
    }
    auto& pods = bySize[size].pods;
    // Those that repel others are the hardest to place at the end.
    pods.insert(pod.scheduling.podAntiAffinity.empty() ? pods.end() : pods.begin(),
                static_cast<std::size_t>(replicas), &pod);
  }
  std::vector<Shape> shapes;
  for (auto& [size, shape] : bySize) {
    double largest = 0;
    for (std::size_t i = 0; i < node.size(); ++i) {
      const double scarcity = nodesFor[i] / *std::ranges::max_element(nodesFor);
      const double share = std::pow(scarcity, scarcityPower) * static_cast<double>(size[i]) /
                           static_cast<double>(node[i].amount);
      shape.weight += share;
      if (share > largest) shape.dominant = i;
      largest = std::max(largest, share);
    }
    shape.size = size;
    shapes.push_back(std::move(shape));
  }
  std::ranges::stable_sort(shapes, std::greater(), &Shape::weight);
  return shapes;
}

struct Strategy {
  std::int64_t tries = 1;  ///< Of the search, for each node.
  bool balances = false;   ///< Most of each node is filled so that its resources run out together.
};

/// Fills one node after the other: each with the largest pod that is left, and the set that leaves least
/// room.
class Packer {
 public:
  Packer(std::vector<Shape> shapes, const cluster::Requests& node, Strategy strategy,
         const api::Context& context)
      : shapes_(std::move(shapes)), strategy_(strategy), context_(context) {
    for (const cluster::Request& each : node) capacity_.push_back(each.amount);
  }

  std::int64_t pack() {
    std::int64_t nodes = 0;
    for (; !shapes_.empty(); ++nodes) {
      fillNode();
      std::erase_if(shapes_, [](const Shape& shape) { return shape.pods.empty(); });
    }
    return nodes;
  }

 private:
  std::int64_t roomFor(const Shape& shape) const {
    Amount room = std::ssize(shape.pods);
    for (std::size_t i = 0; i < free_.size() && room > 0; ++i) {
      if (shape.size[i] * room > free_[i]) room = free_[i] < shape.size[i] ? 0 : free_[i] / shape.size[i];
    }
    return static_cast<std::int64_t>(room);
  }

  void take(const Shape& shape, std::int64_t count) {
    for (std::size_t i = 0; i < free_.size(); ++i) free_[i] -= shape.size[i] * count;
  }

  void search(std::size_t from, double weight) {
    if (weight > bestWeight_) {
      bestWeight_ = weight;
      best_ = chosen_;
    }
    for (std::size_t i = from; i < shapes_.size(); ++i) {
      for (std::int64_t count = roomFor(shapes_[i]); count > 0; --count) {
        take(shapes_[i], count);
        chosen_.emplace_back(i, count);
        search(i + 1, weight + shapes_[i].weight * static_cast<double>(count));
        chosen_.pop_back();
        take(shapes_[i], -count);
        if (--tries_ <= 0) return;
      }
    }
  }

  bool placeOne(Shape& shape) {
    constexpr std::size_t kMostLookedAt = 64;
    if (roomFor(shape) == 0) return false;
    const auto getsAlong = [&](const cluster::Pod* pod) {
      return std::ranges::none_of(placed_, [&](const cluster::Pod* other) { return repels(*other, *pod); });
    };
    const auto end =
        shape.pods.begin() + static_cast<std::ptrdiff_t>(std::min(shape.pods.size(), kMostLookedAt));
    auto found = std::find_if(shape.pods.begin(), end, getsAlong);
    if (found == end) found = getsAlong(shape.pods.back()) ? std::prev(shape.pods.end()) : shape.pods.end();
    if (found == shape.pods.end()) return false;
    if (std::ranges::count(placed_, *found) == 0) placed_.push_back(*found);
    shape.pods.erase(found);
    take(shape, 1);
    return true;
  }

  bool repels(const cluster::Pod& one, const cluster::Pod& other) const {
    const auto holds = [&](const cluster::Pod& holder, const cluster::Pod& subject) {
      return std::ranges::any_of(holder.scheduling.podAntiAffinity,
                                 [&](const api::PodTerm& term) { return matches(term, subject, context_); });
    };
    return holds(one, other) || holds(other, one);
  }

  static double shareOf(Amount part, Amount whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  }

  /// Each time, takes the largest pod that needs most of all the resource of which the node has most left.
  /// The last fifth of the node is for the search.
  void fillInBalance() {
    constexpr double kLeftToSearch = 0.2;
    for (bool placed = true; placed;) {
      std::vector<std::pair<double, std::size_t>> left;
      for (const Shape& shape : shapes_) {
        if (!shape.pods.empty())
          left.emplace_back(shareOf(free_[shape.dominant], capacity_[shape.dominant]), shape.dominant);
      }
      if (left.empty() || std::ranges::min(left).first < kLeftToSearch) return;
      const std::size_t wanted = std::ranges::max(left).second;
      placed = std::ranges::any_of(shapes_,
                                   [&](Shape& shape) { return shape.dominant == wanted && placeOne(shape); });
    }
  }

  void fillNode() {
    free_ = capacity_;
    placed_.clear();
    placeOne(shapes_.front());
    if (strategy_.balances && !free_.empty()) fillInBalance();
    tries_ = strategy_.tries;
    bestWeight_ = -1;
    search(0, 0);
    for (auto [shape, count] : best_) {
      while (count > 0 && placeOne(shapes_[shape])) --count;
    }
    // The search knows only sizes, so an anti-affinity may have left room.
    for (Shape& shape : shapes_) {
      while (placeOne(shape)) {
      }
    }
  }

  std::vector<Shape> shapes_;
  const Strategy strategy_;
  const api::Context& context_;
  Amounts capacity_;
  // Of the node that is being filled.
  Amounts free_;
  std::vector<const cluster::Pod*> placed_;
  std::vector<std::pair<std::size_t, std::int64_t>> chosen_;
  std::vector<std::pair<std::size_t, std::int64_t>> best_;
  double bestWeight_ = 0;
  std::int64_t tries_ = 0;
};

}  // namespace

std::int64_t packNodes(std::span<const PodGroup> groups, const cluster::Requests& node,
                       const api::Context& context) {
  const std::int64_t fewest = fewestNodes(groups, node, context);
  std::int64_t best = INT64_MAX;
  // One try is first fit decreasing. More fill each node better, but can use up the small pods too early.
  for (const Strategy strategy : {Strategy{1}, {30}, {2000}, {30, true}, {2000, true}}) {
    for (const double scarcityPower : {1.0, 8.0}) {
      if (best > fewest)
        best = std::min(best, Packer(shapesOf(groups, node, scarcityPower), node, strategy, context).pack());
    }
  }
  return best;
}

}  // namespace vmfit::fit
