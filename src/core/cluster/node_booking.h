#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/cluster/scheduler/what_if.h"
#include "core/cluster/workload_pods.h"
#include "core/cluster/workload_set.h"

namespace vmfit::cluster {

/// The pods of one workload on the nodes. A VirtualMachine and its VMI share one.
struct NodeBooking {
  const api::Workload* workload = nullptr;  ///< The one whose replicas were booked, if any were.
  std::vector<PodId> pods;                  ///< With those of the workloads that it owns.
  std::int64_t missing = 0;                 ///< Replicas that got no node.
  bool onlyPredicted = true;                ///< None is known to run.
};

/// Where every pod runs, or would most likely start.
class NodeBookings {
 public:
  /// How many of some pending replicas their quotas let in.
  using Admitted = std::function<std::int64_t(const Replicas&)>;

  /// With nothing on the nodes.
  explicit NodeBookings(const api::Context& context) : nodes_(context) {}
  /// First the pods whose node is known; then, in order, each other replica that should run, on the emptiest
  /// node that passes the scheduler's filters. All arguments must outlive this.
  NodeBookings(std::span<const api::Workload* const> workloads, std::span<const Replicas> replicas,
               const sizing::Environment& env, const Admitted& admitted, const ForEach& forEach);

  const NodeState& nodes() const { return nodes_; }
  /// False for one that was made with nothing on the nodes.
  bool knowsPods() const { return knowsPods_; }
  /// Those that run, but could be put on no node: the input names none, and they cannot be sized or find no
  /// room.
  std::span<const api::Workload* const> unlocated() const { return unlocated_; }
  /// Found by name, so an edited copy of a workload has the booking of the original. Null if there is none.
  const NodeBooking* of(const api::Workload& workload) const;
  /// The cluster as it would be before the workload starts.
  WhatIf without(const api::Workload& workload) const;

 private:
  class Booker;
  struct Key {
    std::string_view kind;  ///< Empty for a VirtualMachine and a VMI.
    std::string_view ns;
    std::string_view name;
    int line = 0;  ///< Tells apart those whose name is generated.

    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  static Key keyOf(const api::Workload& workload);
  static Key ownerKeyOf(const api::Workload& workload);

  NodeState nodes_;
  bool knowsPods_ = false;
  std::vector<const api::Workload*> unlocated_;
  std::unordered_map<Key, NodeBooking, KeyHash> bookings_;
};

}  // namespace vmfit::cluster
