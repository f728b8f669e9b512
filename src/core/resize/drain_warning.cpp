#include "core/resize/drain_warning.h"

#include <algorithm>

#include "core/cluster/drain/lost_drain.h"

namespace vmfit::resize {
namespace {

/// Quotas are left out, because the forecast has judged them.
cluster::ClusterState clusterWith(const api::Workload& workload, const cluster::WorkloadSet& set) {
  std::vector<const api::Workload*> all(set.sizable.begin(), set.sizable.end());
  std::erase_if(all, [&](const api::Workload* each) { return each->meta.ref == workload.meta.ref; });
  all.push_back(&workload);
  std::vector<cluster::Replicas> replicas = cluster::replicasOf(all, set.env);
  for (cluster::Replicas& each : replicas) {
    if (each.workload == &workload) markPending(each);
  }
  cluster::ClusterState cluster(set.env);
  cluster.schedule(all, replicas);
  return cluster;
}

}  // namespace

Result<std::optional<std::string>> drainWarning(const cluster::WorkloadSet& set,
                                                const api::Workload& workload, const ResizeRequest& edit) {
  return checked([&]() -> std::optional<std::string> {
    api::Workload resized = workload;
    resized.body = edited(*workload.vm(), edit);
    const cluster::ClusterState after = clusterWith(resized, set);
    const cluster::NodeBooking* booking = after.nodeBookings().of(resized);
    if (booking == nullptr || booking->pods.empty()) return std::nullopt;
    const cluster::NodeId node = after.nodeBookings().nodes().pods()[booking->pods.front()].node;
    const auto lost = cluster::lostDrainOf(node, clusterWith(workload, set), after);
    if (!lost) return std::nullopt;
    return fmt::format("At that size a drain of {} would be {}. {}.", lost->node, nameOf(lost->verdict),
                       lost->reason);
  });
}

}  // namespace vmfit::resize
