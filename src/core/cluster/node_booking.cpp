#include "core/cluster/node_booking.h"

#include <algorithm>
#include <set>

#include "core/api/by_ref.h"
#include "core/base/text.h"
#include "core/cluster/schedulable_pods.h"
#include "core/cluster/scheduler/node_filter.h"

namespace vmfit::cluster {

using api::Workload;

namespace {

std::vector<api::ObjectRef> possibleOwnersOf(const PlacedPod& placed) {
  if (placed.secondLauncher) return {};
  if (placed.workload) return ownersOf(*placed.workload);
  if (placed.launcher) return ownersByName({"VirtualMachineInstance", placed.pod->ns, placed.launcher->vmi});
  return placed.other->spec.runtimeClass.empty() ? std::vector<api::ObjectRef>()
                                                 : ownersByName(placed.other->meta.ref);
}

}  // namespace

class NodeBookings::Booker {
 public:
  Booker(NodeBookings& result, const sizing::Environment& env, const ForEach& forEach)
      : result_(result), nodes_(result.nodes_), env_(env), forEach_(forEach) {}

  void book(std::span<const Workload* const> workloads, std::span<const Replicas> replicas,
            const Admitted& admitted) {
    for (const auto& [name, ns] : env_.context->namespaces()) {
      for (const auto& [vmi, workload] : ns.instances) learn(workload);
    }
    for (const Workload* workload : workloads) learn(*workload);
    for (const Replicas& each : replicas) {
      if (each.restarts) known_[keyOf(*each.workload)].restarts = true;
    }
    addBoundPods();
    addPodsOfRunning(workloads);
    creditOwners(workloads);
    predict(replicas, admitted);
    findUnlocated(replicas);
    nodes_.rankNodes();
  }

 private:
  /// What the input says of one VM or Kata pod.
  struct Known {
    const Workload* workload = nullptr;  ///< The VMI or the Pod.
    const Workload* machine = nullptr;
    std::string_view node;
    bool hasPod = false;
    bool restarts = false;  ///< Its pod is to be made anew, on the same node if there is room.
  };

  struct Waiting {
    const Replicas* replicas = nullptr;
    std::int64_t count = 0;
    std::shared_ptr<Pod> pod;
  };

  void learn(const Workload& workload) {
    const std::string& kind = workload.meta.ref.kind;
    if (kind == "VirtualMachine") known_[keyOf(workload)].machine = &workload;
    if (workload.stopped || workload.meta.node.empty()) return;
    Known& known = known_[keyOf(workload)];
    known.workload = &workload;
    known.node = workload.meta.node;
  }

  void add(const Key& key, PlacedPod placed) {
    NodeBooking& booking = result_.bookings_[key];
    booking.onlyPredicted &= placed.predicted;
    booking.pods.push_back(nodes_.add(std::move(placed)));
  }

  void queue(const Key& key, std::string_view node, PlacedPod placed) {
    if (const auto id = nodes_.find(node)) queued_.emplace_back(key, std::move(placed)).second.node = *id;
  }

  void queueLauncher(const api::LauncherPod& pod) {
    const Key key{"", pod.meta.ref.ns, pod.vmi};
    Known& known = known_[key];
    if (pod.meta.node.empty()) return;
    if (known.node.empty()) known.node = pod.meta.node;
    // The other launcher of a migration only takes room.
    const bool runsVm = !known.hasPod && known.node == pod.meta.node;
    known.hasPod |= runsVm;
    if (known.restarts) return;
    PlacedPod placed{.terminating = pod.meta.terminating, .secondLauncher = !runsVm};
    if (runsVm) placed.workload = known.workload ? known.workload : known.machine;
    placed.machine = known.machine;
    placed.launcher = &pod;
    queue(key, pod.meta.node, std::move(placed));
  }

  void addBoundPods() {
    for (const auto& [name, ns] : env_.context->namespaces()) {
      for (const auto& [vmi, pod] : ns.launchers) queueLauncher(pod);
      for (const auto& [podName, pod] : ns.otherPods) {
        const Key key{"Pod", name, podName};
        const auto known = known_.find(key);
        if (known != known_.end()) known->second.hasPod = true;
        if (known != known_.end() && known->second.restarts) continue;
        queue(key, pod.meta.node,
              {.terminating = pod.meta.terminating,
               .workload = known == known_.end() ? nullptr : known->second.workload,
               .other = &pod});
      }
    }
    addQueued();
  }

  /// For VMIs whose launcher is not given, and for Kata pods.
  void addPodsOfRunning(std::span<const Workload* const> workloads) {
    const auto consider = [&](const Workload& workload) {
      const auto found = known_.find(keyOf(workload));
      if (found == known_.end()) return;
      const Known& known = found->second;
      if (known.workload == &workload && !known.hasPod && !known.restarts)
        queue(found->first, known.node,
              {.terminating = workload.meta.terminating, .workload = &workload, .machine = known.machine});
    };
    for (const auto& [name, ns] : env_.context->namespaces()) {
      for (const auto& [vmi, workload] : ns.instances) consider(workload);
    }
    for (const Workload* workload : workloads) consider(*workload);
    addQueued();
  }

  void addQueued() {
    forEach_(queued_.size(), [&](std::size_t i) {
      PlacedPod& placed = queued_[i].second;
      Pod pod = existingPodOf(placed, env_).value_or(Pod{.ns = std::string(queued_[i].first.ns)});
      placed.sizeUnknown = pod.requests.empty();
      pod.dropNodeConstraints();
      placed.pod = std::make_shared<const Pod>(std::move(pod));
    });
    for (auto& [key, placed] : std::exchange(queued_, {})) add(key, std::move(placed));
  }

  /// Gives each pool, Deployment and the like the pods of its members, which have names of their own.
  void creditOwners(std::span<const Workload* const> workloads) {
    api::ByRef<const Workload*> groups;
    for (const Workload* each : workloads) {
      if (!isAnyOf(keyOf(*each).kind, {"", "Pod"})) groups[each->meta.ref] = each;
    }
    for (PodId id = 0; !groups.empty() && id < nodes_.pods().size(); ++id) {
      for (const api::ObjectRef& owner : possibleOwnersOf(nodes_.pods()[id])) {
        const auto group = groups.find(owner);
        if (group == groups.end()) continue;
        NodeBooking& booking = result_.bookings_[keyOf(*group->second)];
        booking.pods.push_back(id);
        booking.onlyPredicted = false;
        ++members_[group->second];
      }
    }
  }

  std::int64_t withoutNode(const Replicas& replicas) {
    const auto known = known_.find(keyOf(*replicas.workload));
    if (known != known_.end() && !known->second.node.empty()) return known->second.restarts ? 1 : 0;
    const auto members = members_.find(replicas.workload);
    if (members == members_.end()) return replicas.count;
    const std::int64_t placed = std::min(members->second, replicas.count);
    members->second -= placed;
    return replicas.count - placed;
  }

  void findUnlocated(std::span<const Replicas> all) {
    for (const Replicas& each : all) {
      const Workload& workload = *each.workload;
      if (each.state != Replicas::State::Running || workload.unscheduled) continue;
      const NodeBooking& booking = *result_.of(workload);
      if (booking.missing > 0 && std::ssize(booking.pods) < each.count)
        result_.unlocated_.push_back(&workload);
    }
  }

  std::optional<NodeId> formerNodeOf(const Workload& workload) const {
    const auto known = known_.find(keyOf(workload));
    return known == known_.end() ? std::nullopt : nodes_.find(known->second.node);
  }

  void predict(std::span<const Replicas> all, const Admitted& admitted) {
    std::vector<Waiting> waiting;
    for (const Replicas& replicas : all) {
      if (replicas.state == Replicas::State::Stopped) continue;
      NodeBooking& booking = result_.bookings_[keyOf(*replicas.workload)];
      const std::int64_t wanted = withoutNode(replicas);
      booking.workload = replicas.workload;
      booking.missing += wanted;
      if (const std::int64_t count = std::min(wanted, admitted(replicas)); count > 0)
        waiting.push_back({&replicas, count});
    }
    forEach_(waiting.size(), [&](std::size_t i) {
      if (auto pod = nextPodOf(*waiting[i].replicas->workload, env_))
        waiting[i].pod = std::make_shared<Pod>(std::move(*pod));
    });
    std::erase_if(waiting, [](const Waiting& each) { return !each.pod; });
    if (waiting.empty()) return;
    for (NodeId id = 0; id < nodes_.size(); ++id) byFill_.emplace(nodes_.fill(id), id);
    for (Waiting& each : waiting) returnToFormerNode(each);
    // The scheduler tries again, and a later pod may be the one that an affinity was waiting for.
    for (std::size_t before = SIZE_MAX; nodes_.pods().size() != before;) {
      before = nodes_.pods().size();
      for (Waiting& each : waiting) schedule(each);
      std::erase_if(waiting, [](const Waiting& each) {
        return each.count == 0 ||
               (each.pod->scheduling.podAffinity.empty() && each.pod->scheduling.spread.empty());
      });
    }
  }

  void returnToFormerNode(Waiting& waiting) {
    const auto node = formerNodeOf(*waiting.replicas->workload);
    if (node && NodeFilter(empty_, *waiting.pod).passes(*node)) bind(waiting, *node, false);
  }

  void schedule(Waiting& waiting) {
    if (waiting.count == 0) return;
    NodeFilter filter(empty_, *waiting.pod);
    while (waiting.count > 0 && std::ssize(nodes_.pods()) < kMostPods) {
      const auto found =
          std::ranges::find_if(byFill_, [&](const auto& each) { return filter.passes(each.second); });
      if (found == byFill_.end()) return;
      const NodeId node = found->second;
      bind(waiting, node, true);
      filter.count(*waiting.pod, node);
    }
  }

  void bind(Waiting& waiting, NodeId node, bool predicted) {
    const Workload& workload = *waiting.replicas->workload;
    byFill_.erase({nodes_.fill(node), node});
    add(keyOf(workload), {.pod = waiting.pod, .node = node, .predicted = predicted, .workload = &workload});
    byFill_.emplace(nodes_.fill(node), node);
    --result_.bookings_[keyOf(workload)].missing;
    --waiting.count;
  }

  NodeBookings& result_;
  NodeState& nodes_;
  const sizing::Environment& env_;
  const ForEach& forEach_;
  const WhatIf empty_{nodes_};
  std::unordered_map<Key, Known, KeyHash> known_;
  std::vector<std::pair<Key, PlacedPod>> queued_;
  std::unordered_map<const Workload*, std::int64_t> members_;  ///< On nodes, and not yet counted as replicas.
  std::set<std::pair<double, NodeId>> byFill_;
};

NodeBookings::NodeBookings(std::span<const Workload* const> workloads, std::span<const Replicas> replicas,
                           const sizing::Environment& env, const Admitted& admitted, const ForEach& forEach)
    : nodes_(*env.context), knowsPods_(true) {
  Booker(*this, env, forEach).book(workloads, replicas, admitted);
}

std::size_t NodeBookings::KeyHash::operator()(const Key& key) const {
  return api::hashOfName(key.ns, key.name) + static_cast<std::size_t>(key.line);
}

NodeBookings::Key NodeBookings::keyOf(const Workload& workload) {
  const auto& [kind, ns, name] = workload.meta.ref;
  return {isAnyOf(kind, {"VirtualMachine", "VirtualMachineInstance"}) ? std::string_view() : kind, ns, name,
          workload.hasFixedName() ? 0 : workload.meta.source.line};
}

NodeBookings::Key NodeBookings::ownerKeyOf(const Workload& workload) {
  return {workload.ownerKind, workload.meta.ref.ns, workload.ownerName};
}

const NodeBooking* NodeBookings::of(const Workload& workload) const {
  const auto found = bookings_.find(keyOf(workload));
  return found == bookings_.end() ? nullptr : &found->second;
}

WhatIf NodeBookings::without(const Workload& workload) const {
  WhatIf cluster(nodes_);
  if (const NodeBooking* own = of(workload); own && !own->pods.empty()) {
    for (const PodId id : own->pods) cluster.remove(id);
  } else if (const auto owner = bookings_.find(ownerKeyOf(workload)); owner != bookings_.end()) {
    // One of its pool's pods was booked in its place.
    const std::vector<PodId>& pods = owner->second.pods;
    if (!pods.empty() && nodes_.pods()[pods.back()].predicted) cluster.remove(pods.back());
  }
  return cluster;
}

}  // namespace vmfit::cluster
