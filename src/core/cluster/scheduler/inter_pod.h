#pragma once

#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/cluster/scheduler/rejection.h"
#include "core/cluster/scheduler/what_if.h"

namespace vmfit::cluster {

/// The scheduler's filters InterPodAffinity and PodTopologySpread, prepared for one pod.
class InterPodFilter {
 public:
  /// Both must outlive this. It counts the pods that are there now.
  InterPodFilter(const WhatIf& cluster, const Pod& pod);

  /// For a pod that comes later.
  void count(const Pod& other, NodeId node, std::int64_t replicas = 1);
  std::optional<Rejection> rejection(NodeId id) const;

 private:
  /// Matching pods, by the value of a topology key.
  using Counts = std::unordered_map<std::string_view, std::int64_t>;
  struct Spread {
    Counts domains;
    std::vector<bool> countsNode;
    std::int64_t least = 0;
    std::int64_t domainsAtLeast = 0;  ///< Until none is left, `least` stays.
  };

  void prepareSpread();
  void countPlacedPods();
  void countRepelling(const Pod& other, NodeId node);
  void countAffinity(const Pod& other, NodeId node);
  void countAntiAffinity(std::size_t term, const Pod& other, NodeId node);
  void countSpread(std::size_t constraint, const Pod& other, NodeId node, std::int64_t replicas);
  void findLeastSpread();
  bool matchesAllAffinity(const Pod& other) const;
  std::optional<Rejection> unmetAffinity(const api::Node& node) const;

  const WhatIf* cluster_;
  const Pod* pod_;
  std::map<std::string_view, std::set<std::string_view>> repelled_;  ///< Domains, by their key.
  std::vector<Counts> affinity_;
  std::vector<Counts> antiAffinity_;
  std::vector<Spread> spread_;
};

/// How one pod's presence bears on where another may go.
enum class Influence : std::uint8_t {
  None,
  RepelsFromNode,
  RepelsFromDomain,  ///< Wider than a node.
  Attracts,          ///< By affinity or spread, so that it can open nodes as well as close them.
};

Influence influenceOf(const Pod& other, const Pod& on, const api::Context& context);

}  // namespace vmfit::cluster
