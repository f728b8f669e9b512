#pragma once

#include <optional>
#include <vector>

#include "core/cluster/scheduler/inter_pod.h"
#include "core/cluster/shortage.h"

namespace vmfit::cluster {

/// The scheduler's filters, prepared for one pod. It sees the cluster's resources as they change, but must be
/// told of pods that come after it was made.
class NodeFilter {
 public:
  /// Both must outlive this. `source` is the node that a migration leaves.
  NodeFilter(const WhatIf& cluster, const Pod& pod, std::optional<NodeId> source = std::nullopt)
      : cluster_(&cluster), pod_(&pod), source_(source), interPod_(cluster, pod) {}

  const WhatIf& cluster() const { return *cluster_; }
  const Pod& pod() const { return *pod_; }
  void count(const Pod& other, NodeId node, std::int64_t replicas = 1) {
    interPod_.count(other, node, replicas);
  }

  bool passes(NodeId node) const { return cluster_->room(node, *pod_, 1) > 0 && passesButForRoom(node); }
  bool passesButForRoom(NodeId node) const;
  /// The emptiest node that passes.
  std::optional<NodeId> firstFeasible() const;

  /// All reasons, in the order of Filter. Empty for a node that passes.
  std::vector<Rejection> rejections(NodeId node) const;
  /// With `whenEmpty`, as if the node had no pods.
  Shortages shortages(NodeId node, bool whenEmpty) const;

 private:
  /// Those that the node has whatever pods there are. Stops and returns false once `visit` does.
  template <typename Visit>
  bool visitNodeRejections(NodeId id, const Visit& visit) const;

  const WhatIf* cluster_;
  const Pod* pod_;
  std::optional<NodeId> source_;
  InterPodFilter interPod_;
};

/// Adds up to `wanted` replicas of the pod to the cluster, and returns how many. Those beyond kMostPods are
/// taken to fit.
std::int64_t addReplicas(WhatIf& cluster, const Pod& pod, std::int64_t wanted);

}  // namespace vmfit::cluster
