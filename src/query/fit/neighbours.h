#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/cluster/cluster_state.h"

namespace vmfit::fit {

/// Room under one key of a quota that a VM needs now and then, for one of its helper pods.
struct Reserve {
  const api::Quota* quota = nullptr;
  std::string key;
  Quantity amount;
  const api::Workload* owner = nullptr;
  cluster::Phase phase = cluster::Phase::Migration;
};

/// The cluster with all that should run booked, and the room that must stay free beside that.
class Neighbours {
 public:
  /// What all but one workload take.
  struct Others {
    cluster::ClusterState cluster;
    /// For each key, the largest for which there is room without that workload.
    std::vector<Reserve> reserves;
  };

  Neighbours(const cluster::WorkloadSet& set, bool migrate, const cluster::ForEach& forEach);

  /// Throws Overflow.
  Others without(const api::Workload& workload) const;

 private:
  std::vector<Reserve> reservesOf(const api::Workload& workload, bool migrate) const;

  const sizing::Environment* env_;
  cluster::ClusterState cluster_;
  std::map<std::pair<const api::Quota*, std::string>, std::multimap<Quantity, Reserve, std::greater<>>>
      reserves_;
};

}  // namespace vmfit::fit
