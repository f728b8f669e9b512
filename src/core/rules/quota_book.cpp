#include "core/rules/quota_book.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "core/api/by_ref.h"
#include "core/base/bisect.h"
#include "core/rules/check.h"
#include "core/sizing/gate.h"
#include "core/sizing/kubevirt/helpers.h"

namespace vmfit::rules {
namespace {

using api::ResourceList;
using api::Workload;
using Name = std::tuple<std::string_view, std::string_view, std::string_view>;

struct NameHash {
  std::size_t operator()(const Name& name) const {
    return api::hashOfName(std::get<0>(name), std::get<2>(name));
  }
};

Name nameOf(const Workload& workload) {
  return {workload.meta.ref.ns, workload.meta.ref.kind, workload.meta.ref.name};
}

/// The most pods, up to `wanted`, that fit on top of `used`.
std::int64_t podsThatFit(const api::Quota& quota, const ResourceList& used, const ResourceList& each,
                         std::int64_t wanted) {
  const auto fit = [&](std::int64_t pods) {
    return sizing::quotaExcess(quota, used, times(each, pods)).empty();
  };
  return fit(wanted) ? wanted : bisect<std::int64_t>(0, wanted, 1, fit);
}

const ResourceList& statusUsed(const api::Quota& quota) {
  static const ResourceList nothing;
  return quota.used ? *quota.used : nothing;
}

/// The largest, since a hotplug has two. Containers that other webhooks have added are left out: they are in
/// no prediction, and the next pod gets them too.
std::optional<api::PodSpec> launcherOf(const Workload& workload, const sizing::Environment& env) {
  const auto [first, last] =
      env.context->in(workload.meta.ref.ns).launchers.equal_range(workload.meta.ref.name);
  if (workload.vm() == nullptr || first == last) return std::nullopt;
  api::PodSpec pod = std::ranges::max_element(first, last, {}, [](const auto& each) {
                       const api::Container* compute = each.second.spec.find(api::kComputeContainer);
                       return compute ? compute->resources.requests.getOrZero(api::kMemory) : Quantity();
                     })->second.spec;
  std::erase_if(pod.containers, [](const api::Container& each) {
    return each.role != api::Container::Role::Init && each.name != api::kComputeContainer &&
           each.name != sizing::kGateContainer && sizing::supportTypeOf(each.name).empty();
  });
  return pod;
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
    const Workload* instance = nullptr;  ///< A VirtualMachine's.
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
    if (owner == byName.end()) return false;
    owner->second.ownedRunning += workload->running;
    if (workload->ownerKind == "VirtualMachine" && workload->running > 0) owner->second.instance = workload;
    return true;
  });

  std::vector<Claim> claims;
  for (const Workload* workload : counted) {
    const Entry& entry = byName.at(nameOf(*workload));
    std::optional<api::PodSpec> pod = launcherOf(*workload, env);
    if (!pod && entry.instance) pod = podOf(*entry.instance, env);
    const std::int64_t running = std::max({workload->running, entry.ownedRunning, std::int64_t{pod ? 1 : 0}});
    if (running > 0) claims.push_back({workload, Claim::Stage::Running, running, std::move(pod)});
    if (workload->replicas <= running) continue;
    claims.push_back({workload, workload->stopped ? Claim::Stage::Stopped : Claim::Stage::Wanted,
                      workload->replicas - running});
  }
  std::ranges::stable_sort(claims, {}, &Claim::stage);
  return claims;
}

Charges chargesOf(const api::PodSpec& pod, std::string_view ns, const sizing::Environment& env) {
  Charges charges;
  for (const api::Quota& quota : env.context->in(ns).quotas) {
    if (sizing::inScope(quota, pod)) charges.emplace_back(&quota, sizing::quotaCharge(quota, pod));
  }
  return charges;
}

QuotaBook::Account& QuotaBook::open(const api::Quota& quota) {
  const ResourceList& used = statusUsed(quota);
  if (const auto found = accounts_.find(&quota); found != accounts_.end()) return found->second;
  return accounts_.emplace(&quota, Account{used, used, used, used}).first->second;
}

const QuotaBook::Account* QuotaBook::find(const api::Quota& quota) const {
  const auto found = accounts_.find(&quota);
  return found == accounts_.end() ? nullptr : &found->second;
}

void QuotaBook::chargeRunning(const Claim& claim, const api::Quota& quota, const ResourceList& each) {
  const Workload& workload = *claim.workload;
  const std::int64_t pods = std::min(claim.pods, workload.stopped ? 0 : workload.replicas);
  const ResourceList& used = statusUsed(quota);
  ResourceList present;
  if (claim.runningPod && sizing::inScope(quota, *claim.runningPod))
    present = sizing::quotaCharge(quota, *claim.runningPod);
  const auto counted = [&](std::string_view key) {
    return std::min(present.getOrZero(key) * pods, used.getOrZero(key));
  };

  ResourceList uncounted;
  ResourceList growth;
  for (const auto& [key, amount] : each) {
    if (!used.contains(key)) {
      uncounted.set(key, amount * claim.pods);
    } else if (claim.runningPod && amount > present.getOrZero(key)) {
      growth.set(key, amount * pods - counted(key));
    }
  }
  Account& account = open(quota);
  account.add(uncounted, uncounted, false);
  std::vector<sizing::QuotaExcess> excess = sizing::quotaExcess(quota, account.withStopped, growth);
  account.add(excess.empty() ? growth : ResourceList(), growth, false);
  for (sizing::QuotaExcess& over : excess) {
    // It is told as the whole of the pods, beside all else.
    over.used = over.used - counted(over.key);
    over.requested = each.getOrZero(over.key) * pods;
  }
  const bool grows = !excess.empty();
  // Even where the present size is not known, the new one may be such that it can never start.
  if (!grows && workload.replicas <= claim.pods) excess = sizing::quotaExcess(quota, {}, each);
  if (!excess.empty())
    overdrafts_[&workload].push_back({&quota, std::move(excess), 0, grows ? pods : 1, grows});
}

void QuotaBook::Account::add(const ResourceList& granted, const ResourceList& asked, bool stopped) {
  withStopped.add(granted);
  demandedWithStopped.add(asked);
  if (stopped) return;
  inUse.add(granted);
  demanded.add(asked);
}

void QuotaBook::charge(const Claim& claim, const Charges& charges) {
  if (claim.stage == Claim::Stage::Running) {
    for (const auto& [quota, each] : charges) chargeRunning(claim, *quota, each);
    return;
  }
  std::int64_t admitted = claim.pods;
  for (const auto& [quota, each] : charges) {
    ResourceList used = open(*quota).withStopped;
    const std::int64_t fitting = podsThatFit(*quota, used, each, claim.pods);
    if (fitting == claim.pods) continue;
    admitted = std::min(admitted, fitting);
    used.add(times(each, fitting));
    overdrafts_[claim.workload].push_back(
        {quota, sizing::quotaExcess(*quota, used, each), fitting, claim.pods});
  }
  for (const auto& [quota, each] : charges)
    open(*quota).add(times(each, admitted), times(each, claim.pods), claim.stage == Claim::Stage::Stopped);
}

void QuotaBook::startFrom(const api::Quota& quota, const ResourceList& used) {
  open(quota) = {used, used, used, used};
}

void QuotaBook::refund(const api::Quota& quota, const ResourceList& charge) {
  ResourceList used = inUse(quota);
  for (const auto& [key, amount] : charge) used.set(key, std::max(used.getOrZero(key) - amount, Quantity()));
  startFrom(quota, used);
}

std::span<const QuotaBook::Overdraft> QuotaBook::overdraftsOf(const Workload& workload) const {
  const auto found = overdrafts_.find(&workload);
  return found == overdrafts_.end() ? std::span<const Overdraft>() : found->second;
}

const ResourceList& QuotaBook::inUse(const api::Quota& quota) const {
  const Account* account = find(quota);
  return account ? account->inUse : statusUsed(quota);
}

const ResourceList& QuotaBook::demanded(const api::Quota& quota, bool withStopped) const {
  const Account* account = find(quota);
  if (!account) return statusUsed(quota);
  return withStopped ? account->demandedWithStopped : account->demanded;
}

}  // namespace vmfit::rules
