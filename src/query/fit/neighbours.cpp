#include "query/fit/neighbours.h"

#include <algorithm>

#include "core/rules/check.h"
#include "core/rules/registry.h"

namespace vmfit::fit {

using cluster::Phase;

Neighbours::Neighbours(const cluster::WorkloadSet& set, bool migrate, const cluster::ForEach& forEach)
    : env_(&set.env), cluster_(set.env) {
  auto replicas = cluster::replicasOf(set.sizable, set.env);
  cluster_.book(replicas, forEach);
  cluster_.schedule(set.sizable, replicas, forEach);
  std::erase_if(replicas, [&](const cluster::Replicas& each) {
    return each.state == cluster::Replicas::State::Stopped ||
           !cluster::hasQuota(each.workload->meta.ref.ns, *set.env.context);
  });
  std::vector<std::vector<Reserve>> reserves(replicas.size());
  forEach(replicas.size(), [&](std::size_t i) {
    if (auto own = checked([&] { return reservesOf(*replicas[i].workload, migrate); }))
      reserves[i] = std::move(*own);
  });
  for (const std::vector<Reserve>& own : reserves) {
    for (const Reserve& each : own) reserves_[{each.quota, each.key}].emplace(each.amount, each);
  }
}

std::vector<Reserve> Neighbours::reservesOf(const api::Workload& workload, bool migrate) const {
  const std::string& ns = workload.meta.ref.ns;
  if (!workload.vm() || rules::isSilenced(rules::kQuotaExceeded, workload, *env_)) return {};
  const auto vm = sizing::sizeVm(*workload.vm(), ns, *env_);
  if (!vm || vm->refused()) return {};
  std::vector<Reserve> reserves;
  for (const auto& [pod, phase, expected, companions] :
       cluster::helperPodsOf(workload, *vm, *env_, migrate)) {
    // A VM that runs has its disks, and the quota counts the pods that attach them.
    if (!expected || (workload.running > 0 && phase != Phase::Migration)) continue;
    for (const auto& [quota, charge] :
         cluster_.chargesFor(ns, pod, phase == Phase::Import ? &vm->pod : nullptr, companions)) {
      for (const auto& [key, amount] : charge) {
        if (amount > Quantity()) reserves.push_back({quota, key, amount, &workload, phase});
      }
    }
  }
  return reserves;
}

Neighbours::Others Neighbours::without(const api::Workload& workload) const {
  Others others{cluster_.withAllStarted(workload.meta.ref.ns, &workload)};
  for (const cluster::AppliedQuota& applied : cluster::quotasOf(workload.meta.ref.ns, *env_->context)) {
    const api::Quota& quota = applied.quota;
    for (const auto& [key, hard] : quota.hard) {
      const auto found = reserves_.find({&quota, key});
      if (found == reserves_.end()) continue;
      const auto& bySize = found->second;
      const auto largest =
          std::find_if(bySize.lower_bound(hard - others.cluster.used(quota).getOrZero(key)), bySize.end(),
                       [&](const auto& each) { return each.second.owner != &workload; });
      if (largest != bySize.end()) others.reserves.push_back(largest->second);
    }
  }
  return others;
}

}  // namespace vmfit::fit
