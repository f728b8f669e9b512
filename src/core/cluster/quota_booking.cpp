#include <algorithm>

#include "core/base/bisect.h"
#include "core/cluster/cluster_state.h"
#include "core/sizing/kubernetes/quota.h"

// How a ClusterState books pods into quotas.
namespace vmfit::cluster {
namespace {

using api::ResourceList;
using api::Workload;
using State = Replicas::State;

/// The most pods, up to `wanted`, that fit on top of `used`.
std::int64_t podsThatFit(const api::Quota& quota, const ResourceList& used, const ResourceList& each,
                         std::int64_t wanted) {
  const auto fit = [&](std::int64_t pods) {
    return shortagesOf(quota.hard, used, times(each, pods)).empty();
  };
  return fit(wanted) ? wanted : bisect<std::int64_t>(0, wanted, 1, fit);
}

}  // namespace

void ClusterState::book(std::span<const Replicas> all, const ForEach& forEach, const OnOverflow& onOverflow) {
  std::vector<QuotaCharges> charges(all.size());
  forEach(all.size(),
          [&](std::size_t i) { charges[i] = chargesOf(*all[i].workload, podOf(*all[i].workload, *env_)); });
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Replicas& replicas = all[i];
    const auto booked = checked([&] {
      if (replicas.state != State::Running) return bookNew(replicas, charges[i]);
      for (const auto& [quota, each] : charges[i]) bookRunning(replicas, *quota, each);
    });
    if (!booked && !onOverflow) throw Overflow();
    if (!booked) onOverflow(*replicas.workload, booked.error());
    if (booked && replicas.state != State::Stopped) bookings_[replicas.workload].pods += replicas.count;
  }
}

/// A status counts these already, at the size that they have now.
void ClusterState::bookRunning(const Replicas& replicas, const api::Quota& quota, const ResourceList& each) {
  const Workload& workload = *replicas.workload;
  const std::int64_t pods = std::min(replicas.count, workload.stopped ? 0 : workload.replicas);
  const ResourceList used = quota.used.value_or(ResourceList());
  ResourceList present;
  if (replicas.runningPod && sizing::inScope(quota, *replicas.runningPod))
    present = sizing::quotaCharge(quota, *replicas.runningPod);
  const auto counted = [&](std::string_view key) {
    return std::min(present.getOrZero(key) * pods, used.getOrZero(key));
  };

  ResourceList uncounted;
  ResourceList growth;
  for (const auto& [key, amount] : each) {
    if (!used.contains(key)) {
      uncounted.set(key, amount * replicas.count);
    } else if (replicas.runningPod && amount > present.getOrZero(key)) {
      growth.set(key, amount * pods - counted(key));
    }
  }
  Account& account = accountOf(quota);
  account.add(uncounted, uncounted, false);
  Shortages shortages = shortagesOf(quota.hard, account.usedWithStopped, growth);
  account.add(shortages.empty() ? growth : ResourceList(), growth, false);
  for (Shortage& over : shortages) {
    // It is told as the whole of the pods, beside all else.
    over.used = over.used - counted(over.resource);
    over.requested = each.getOrZero(over.resource) * pods;
  }
  const bool grows = !shortages.empty();
  // Even where the present size is not known, the new one may be such that it can never start.
  if (!grows && workload.replicas <= replicas.count) shortages = shortagesOf(quota.hard, {}, each);
  if (!shortages.empty())
    bookings_[&workload].overruns.push_back({&quota, std::move(shortages), grows ? pods : 1, 0, grows});
}

void ClusterState::bookNew(const Replicas& replicas, const QuotaCharges& charges) {
  std::int64_t admitted = replicas.count;
  for (const auto& [quota, each] : charges) {
    ResourceList used = accountOf(*quota).usedWithStopped;
    const std::int64_t fitting = podsThatFit(*quota, used, each, replicas.count);
    if (fitting == replicas.count) continue;
    admitted = std::min(admitted, fitting);
    used.add(times(each, fitting));
    bookings_[replicas.workload].overruns.push_back(
        {quota, shortagesOf(quota->hard, used, each), replicas.count, fitting});
  }
  for (const auto& [quota, each] : charges)
    accountOf(*quota).add(times(each, admitted), times(each, replicas.count),
                          replicas.state == State::Stopped);
}

ClusterState::Account& ClusterState::accountOf(const api::Quota& quota) {
  if (!accounts_.contains(&quota)) startFrom(quota, used(quota));
  return accounts_.at(&quota);
}

void ClusterState::Account::add(const ResourceList& granted, const ResourceList& asked, bool stopped) {
  usedWithStopped.add(granted);
  demandedWithStopped.add(asked);
  if (stopped) return;
  used.add(granted);
  demanded.add(asked);
}

}  // namespace vmfit::cluster
