#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "query/fit/packing.h"

// Lower bounds. Those on sizes use the dual feasible functions of Fekete and Schepers (2001): each maps sizes
// so that pods which share a node still add up to no more than a node.
namespace vmfit::fit {
namespace {

using cluster::Amount;
using Sizes = std::map<Amount, std::int64_t>;

template <typename Map>
std::int64_t nodesUnder(const Sizes& sizes, Amount node, const Map& map) {
  Amount sum = 0;
  for (const auto& [size, count] : sizes) sum += map(size) * count;
  return static_cast<std::int64_t>((sum + node - 1) / node);
}

std::int64_t fewestFor(const Sizes& sizes, Amount node) {
  constexpr Amount kMostParts = 64;
  constexpr std::size_t kMostThresholds = 200;
  std::int64_t fewest = nodesUnder(sizes, node, [](Amount size) { return size; });
  // Only k pods of more than a (k + 1)th of a node fit on one.
  for (Amount k = 1; k <= kMostParts; ++k) {
    fewest = std::max(fewest, nodesUnder(sizes, k * (k + 1), [&](Amount size) {
                        const Amount parts = size * (k + 1) / node;
                        return parts * (size * (k + 1) % node == 0 ? k : k + 1);
                      }));
  }
  // A pod that leaves less than a threshold free has its node to itself, but for pods below that threshold.
  std::size_t seen = 0;
  for (const auto& entry : sizes) {
    const Amount threshold = entry.first;
    if (threshold * 2 > node || seen++ % (sizes.size() / kMostThresholds + 1) != 0) continue;
    fewest = std::max(fewest, nodesUnder(sizes, node, [&](Amount size) {
                        return size > node - threshold ? node : size < threshold ? 0 : size;
                      }));
  }
  return fewest;
}

/// Pods that have the same anti-affinity, and match it, all need nodes of their own.
std::int64_t largestRepellingGroup(std::span<const PodGroup> groups, const api::Context& context) {
  std::map<std::string, std::int64_t> byTerm;
  std::int64_t largest = 0;
  for (const auto& [pod, replicas] : groups) {
    const auto& terms = pod.scheduling.podAntiAffinity;
    const auto term =
        std::ranges::find_if(terms, [&](const auto& each) { return matches(each, pod, context); });
    if (term == terms.end()) continue;
    std::string text = pod.ns;
    for (const auto& [key, op, values] : term->pods->requirements)
      text += fmt::format("\n{} {} {}", key, static_cast<int>(op), joined(values));
    largest = std::max(largest, byTerm[text] += replicas);
  }
  return largest;
}

}  // namespace

std::int64_t fewestNodes(std::span<const PodGroup> groups, const cluster::Requests& node,
                         const api::Context& context) {
  std::int64_t fewest =
      std::max<std::int64_t>(largestRepellingGroup(groups, context), groups.empty() ? 0 : 1);
  for (const auto& [resource, capacity] : node) {
    Sizes sizes;
    for (const auto& [pod, replicas] : groups) sizes[amountIn(pod.requests, resource)] += replicas;
    fewest = std::max(fewest, fewestFor(sizes, capacity));
  }
  return fewest;
}

}  // namespace vmfit::fit
