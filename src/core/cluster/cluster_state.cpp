#include "core/cluster/cluster_state.h"

#include <algorithm>

#include "core/base/bisect.h"
#include "core/sizing/kubernetes/quota.h"

namespace vmfit::cluster {
namespace {

using api::ResourceList;
using api::Workload;
using State = Replicas::State;

ResourceList times(const ResourceList& list, std::int64_t factor) {
  ResourceList product;
  for (const auto& [name, quantity] : list) product.set(name, quantity * factor);
  return product;
}

/// The most pods, up to `wanted`, that fit on top of `used`.
std::int64_t podsThatFit(const api::Quota& quota, const ResourceList& used, const ResourceList& each,
                         std::int64_t wanted) {
  const auto fit = [&](std::int64_t pods) {
    return shortagesOf(quota.hard, used, times(each, pods)).empty();
  };
  return fit(wanted) ? wanted : bisect<std::int64_t>(0, wanted, 1, fit);
}

const ResourceList& statusUsed(const api::Quota& quota) {
  static const ResourceList nothing;
  return quota.used ? *quota.used : nothing;
}

}  // namespace

void ClusterState::book(std::span<const Replicas> all, const ForEach& forEach) {
  std::vector<QuotaCharges> charges(all.size());
  forEach(all.size(),
          [&](std::size_t i) { charges[i] = chargesOf(*all[i].workload, podOf(*all[i].workload, *env_)); });
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Replicas& replicas = all[i];
    const auto booked = checked([&] {
      if (replicas.state != State::Running) return bookNew(replicas, charges[i]);
      for (const auto& [quota, each] : charges[i]) bookRunning(replicas, *quota, each);
    });
    Booking& booking = bookings_[replicas.workload];
    booking.overflows |= !booked;
    if (booked && replicas.state != State::Stopped) booking.pods += replicas.count;
  }
}

void ClusterState::release(std::span<const Replicas> all, const sizing::Environment& from,
                           const std::function<bool(const api::Quota&)>& counts, const ForEach& forEach) {
  std::vector<QuotaCharges> charges(all.size());
  forEach(all.size(), [&](std::size_t i) {
    const auto& [workload, state, count, pod] = all[i];
    if (state == State::Running) charges[i] = chargesOf(*workload, pod ? pod : podOf(*workload, from));
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const auto& [quota, each] : charges[i]) {
      if (!counts || counts(*quota)) subtract(*quota, each, all[i].count);
    }
  }
}

void markPending(Replicas& replicas) {
  if (replicas.state == State::Running) replicas = {replicas.workload, State::Pending, replicas.count};
}

ClusterState ClusterState::withAllStarted(std::string_view ns, const Workload* except) const {
  ClusterState started(*env_);
  for (const api::Quota& quota : env_->context->in(ns).quotas)
    started.startFrom(quota, demanded(quota, false));
  if (const auto own = bookings_.find(except); own != bookings_.end()) {
    for (const auto& [quota, each] : chargesOf(*except, podOf(*except, *env_)))
      started.subtract(*quota, each, own->second.pods);
  }
  return started;
}

std::span<const QuotaOverrun> ClusterState::overrunsOf(const Workload& workload) const {
  const auto found = bookings_.find(&workload);
  if (found == bookings_.end()) return {};
  if (found->second.overflows) throw Overflow();
  return found->second.overruns;
}

QuotaCharges ClusterState::chargesFor(std::string_view ns, const api::PodSpec& pod,
                                      const api::PodSpec* replaced) const {
  QuotaCharges charges;
  for (const api::Quota& quota : env_->context->in(ns).quotas) {
    if (!sizing::inScope(quota, pod)) continue;
    ResourceList& charge = charges.emplace_back(&quota, sizing::quotaCharge(quota, pod)).second;
    if (replaced && sizing::inScope(quota, *replaced))
      charge.add(times(sizing::quotaCharge(quota, *replaced), -1));
  }
  return charges;
}

std::vector<QuotaOverrun> ClusterState::overrunsFor(std::string_view ns, const api::PodSpec& pod,
                                                    const api::PodSpec* replaced) const {
  std::vector<QuotaOverrun> overruns;
  for (const auto& [quota, increase] : chargesFor(ns, pod, replaced)) {
    ResourceList taken = used(*quota);
    // Where neither a status nor a booking says so, the pod that is replaced is there all the same.
    if (replaced && sizing::inScope(*quota, *replaced))
      taken.fillFrom(sizing::quotaCharge(*quota, *replaced));
    if (Shortages shortages = shortagesOf(quota->hard, taken, increase); !shortages.empty())
      overruns.push_back({quota, std::move(shortages)});
  }
  return overruns;
}

const ResourceList& ClusterState::used(const api::Quota& quota) const {
  const auto account = accounts_.find(&quota);
  return account == accounts_.end() ? statusUsed(quota) : account->second.used;
}

const ResourceList& ClusterState::demanded(const api::Quota& quota, bool withStopped) const {
  const auto account = accounts_.find(&quota);
  if (account == accounts_.end()) return statusUsed(quota);
  return withStopped ? account->second.demandedWithStopped : account->second.demanded;
}

QuotaCharges ClusterState::chargesOf(const Workload& workload, const std::optional<api::PodSpec>& pod) const {
  if (!pod) return {};
  return checked([&] { return chargesFor(workload.meta.ref.ns, *pod); }).value_or(QuotaCharges());
}

/// A status counts these already, at the size that they have now.
void ClusterState::bookRunning(const Replicas& replicas, const api::Quota& quota, const ResourceList& each) {
  const Workload& workload = *replicas.workload;
  const std::int64_t pods = std::min(replicas.count, workload.stopped ? 0 : workload.replicas);
  const ResourceList& used = statusUsed(quota);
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

void ClusterState::startFrom(const api::Quota& quota, const ResourceList& used) {
  accounts_[&quota] = {used, used, used, used};
}

void ClusterState::subtract(const api::Quota& quota, const ResourceList& each, std::int64_t pods) {
  ResourceList left = used(quota);
  for (const auto& [key, amount] : each)
    left.set(key, std::max(left.getOrZero(key) - amount * pods, Quantity()));
  startFrom(quota, left);
}

ClusterState::Account& ClusterState::accountOf(const api::Quota& quota) {
  if (!accounts_.contains(&quota)) startFrom(quota, statusUsed(quota));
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
