#include "checks/quota_book.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "model/by_ref.h"
#include "units/bisect.h"

namespace vmfit::checks {
namespace {

using model::ResourceList;
using model::Workload;
using Name = std::tuple<std::string_view, std::string_view, std::string_view>;

struct NameHash {
  std::size_t operator()(const Name& name) const {
    return model::hashOfName(std::get<0>(name), std::get<2>(name));
  }
};

Name nameOf(const Workload& workload) {
  return {workload.meta.ref.ns, workload.meta.ref.kind, workload.meta.ref.name};
}

/// The most pods, up to `wanted`, that fit on top of `used`.
std::int64_t podsThatFit(const model::Quota& quota, const ResourceList& used, const ResourceList& each,
                         std::int64_t wanted) {
  const auto fit = [&](std::int64_t pods) {
    return sizing::quotaExcess(quota, used, times(each, pods)).empty();
  };
  return fit(wanted) ? wanted : bisect<std::int64_t>(0, wanted, 1, fit);
}

const ResourceList& statusUsed(const model::Quota& quota) {
  static const ResourceList nothing;
  return quota.used ? *quota.used : nothing;
}

}  // namespace

ResourceList times(const ResourceList& list, std::int64_t factor) {
  ResourceList product;
  for (const auto& [name, quantity] : list) product.set(name, quantity * factor);
  return product;
}

std::vector<Claim> claimsOf(std::span<const Workload* const> workloads, const sizing::Environment& env) {
  struct Entry {
    const Workload* latest = nullptr;
    std::int64_t ownedRunning = 0;
  };
  std::vector<const Workload*> counted;
  std::unordered_map<Name, Entry, NameHash> byName;
  for (const Workload* workload : workloads) {
    if (env.context->in(workload->meta.ref.ns).quotas.empty()) continue;
    counted.push_back(workload);
    byName[nameOf(*workload)].latest = workload;
  }
  std::erase_if(counted, [&](const Workload* workload) {
    if (workload->hasFixedName() && byName.at(nameOf(*workload)).latest != workload) return true;
    const auto owner = byName.find({workload->meta.ref.ns, workload->ownerKind, workload->ownerName});
    if (owner != byName.end()) owner->second.ownedRunning += workload->running;
    return owner != byName.end();
  });

  std::vector<Claim> claims;
  for (const Workload* workload : counted) {
    const auto& ref = workload->meta.ref;
    const bool hasLauncher =
        workload->vm() != nullptr && env.context->in(ref.ns).launchers.contains(ref.name);
    const std::int64_t running = std::max(
        {workload->running, byName.at(nameOf(*workload)).ownedRunning, std::int64_t{hasLauncher ? 1 : 0}});
    if (running > 0) claims.push_back({workload, Claim::Stage::Running, running});
    if (workload->replicas <= running) continue;
    claims.push_back({workload, workload->stopped ? Claim::Stage::Stopped : Claim::Stage::Wanted,
                      workload->replicas - running});
  }
  std::ranges::stable_sort(claims, {}, &Claim::stage);
  return claims;
}

Charges chargesOf(const model::PodSpec& pod, std::string_view ns, const sizing::Environment& env) {
  Charges charges;
  for (const model::Quota& quota : env.context->in(ns).quotas) {
    if (sizing::inScope(quota, pod)) charges.emplace_back(&quota, sizing::quotaCharge(quota, pod));
  }
  return charges;
}

QuotaBook::Account& QuotaBook::open(const model::Quota& quota) {
  const ResourceList& used = statusUsed(quota);
  if (const auto found = accounts_.find(&quota); found != accounts_.end()) return found->second;
  return accounts_.emplace(&quota, Account{used, used, used, used}).first->second;
}

const QuotaBook::Account* QuotaBook::find(const model::Quota& quota) const {
  const auto found = accounts_.find(&quota);
  return found == accounts_.end() ? nullptr : &found->second;
}

void QuotaBook::charge(const Claim& claim, const Charges& charges) {
  const bool running = claim.stage == Claim::Stage::Running;
  std::int64_t admitted = claim.pods;
  for (const auto& [quota, each] : charges) {
    if (running) {
      // It has its room, but may have been edited to a size that can never start again.
      auto excess = sizing::quotaExcess(*quota, {}, each);
      if (!excess.empty() && claim.workload->replicas <= claim.pods)
        overdrafts_[claim.workload].push_back({quota, std::move(excess), 0, 1});
      continue;
    }
    ResourceList used = open(*quota).withStopped;
    const std::int64_t fitting = podsThatFit(*quota, used, each, claim.pods);
    if (fitting == claim.pods) continue;
    admitted = std::min(admitted, fitting);
    used.add(times(each, fitting));
    overdrafts_[claim.workload].push_back(
        {quota, sizing::quotaExcess(*quota, used, each), fitting, claim.pods});
  }
  for (const auto& [quota, each] : charges) {
    if (running && quota->used) continue;  // the quota's status counts these already
    Account& account = open(*quota);
    const ResourceList granted = times(each, admitted);
    const ResourceList asked = times(each, claim.pods);
    account.withStopped.add(granted);
    account.demandedWithStopped.add(asked);
    if (claim.stage == Claim::Stage::Stopped) continue;
    account.inUse.add(granted);
    account.demanded.add(asked);
  }
}

void QuotaBook::startFrom(const model::Quota& quota, const ResourceList& used) {
  open(quota) = {used, used, used, used};
}

void QuotaBook::refund(const model::Quota& quota, const ResourceList& charge) {
  ResourceList used = inUse(quota);
  for (const auto& [key, amount] : charge) used.set(key, std::max(used.getOrZero(key) - amount, Quantity()));
  startFrom(quota, used);
}

std::span<const QuotaBook::Overdraft> QuotaBook::overdraftsOf(const Workload& workload) const {
  const auto found = overdrafts_.find(&workload);
  return found == overdrafts_.end() ? std::span<const Overdraft>() : found->second;
}

const ResourceList& QuotaBook::inUse(const model::Quota& quota) const {
  const Account* account = find(quota);
  return account ? account->inUse : statusUsed(quota);
}

const ResourceList& QuotaBook::demanded(const model::Quota& quota, bool withStopped) const {
  const Account* account = find(quota);
  if (!account) return statusUsed(quota);
  return withStopped ? account->demandedWithStopped : account->demanded;
}

}  // namespace vmfit::checks
