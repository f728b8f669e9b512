#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/cluster/scheduler/pod.h"

namespace vmfit::cluster {

/// An index into the context's nodes.
using NodeId = std::size_t;
using PodId = std::size_t;

/// Kubernetes' own limit for a cluster. No more pods than this are placed one by one.
inline constexpr std::int64_t kMostPods = 150'000;

struct PlacedPod {
  std::shared_ptr<const Pod> pod;
  NodeId node = 0;
  bool predicted = false;  ///< It does not run yet, or the input does not say where.
  bool terminating = false;
  bool secondLauncher = false;  ///< Its VM runs in another pod.

  bool sizeUnknown = false;  ///< It overflows, or its VM cannot be sized. It takes no room here.

  // What it is the pod of.
  const api::Workload* workload = nullptr;  ///< Of a VM, its VMI if that is given.
  const api::Workload* machine = nullptr;   ///< The VirtualMachine of that VMI.
  const api::LauncherPod* launcher = nullptr;
  const api::BoundPod* other = nullptr;
};

/// The nodes, and the pods that are on them. An empty one costs nothing to make.
class NodeState {
 public:
  explicit NodeState(const api::Context& context) : context_(&context) {}

  const api::Context& context() const { return *context_; }
  std::size_t size() const { return context_->nodes().size(); }
  const api::Node& node(NodeId id) const { return context_->nodes()[id]; }
  std::optional<NodeId> find(std::string_view name) const;

  PodId add(PlacedPod placed);
  /// Once all pods are added.
  void rankNodes();

  std::span<const PlacedPod> pods() const { return pods_; }
  std::span<const PodId> podsOn(NodeId id) const;
  Amount free(NodeId id, std::string_view resource) const;
  Amount requested(NodeId id, std::string_view resource) const;
  /// An upper bound, for a quick refusal.
  Amount mostFreeMemory(NodeId id) const;

  /// The mean share of its CPU and memory that is taken. The scheduler prefers the lowest.
  double fill(NodeId id) const;
  /// The emptiest node has rank zero.
  NodeId ranked(std::size_t rank) const { return ranking_.empty() ? rank : ranking_[rank]; }

  // Each visits at least those pods that match, once.
  void forPodsThatMayMatch(const api::PodTerm& term, const std::function<void(PodId)>& visit) const;
  void forPodsThatMayRepel(const Pod& pod, const std::function<void(PodId)>& visit) const;

 private:
  struct Load {
    Requests free;  ///< Of each resource that a pod here requests.
    std::vector<PodId> pods;
  };
  /// By the hash of a label.
  using LabelIndex = std::unordered_map<std::size_t, std::vector<PodId>>;
  struct NamespacePods {
    std::vector<PodId> all;
    LabelIndex byLabel;
  };

  void indexAntiAffinity(PodId id);

  const api::Context* context_;
  std::vector<PlacedPod> pods_;
  std::vector<Load> loads_;
  std::vector<Amount> freeMemory_;
  std::vector<NodeId> ranking_;
  std::map<std::string, NamespacePods, std::less<>> namespaces_;
  LabelIndex repelling_;
  std::vector<PodId> repellingWithoutLabel_;
};

}  // namespace vmfit::cluster
