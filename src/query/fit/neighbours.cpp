#include "query/fit/neighbours.h"

#include <algorithm>

#include "core/rules/check.h"
#include "query/fit/helper_pods.h"

namespace vmfit::fit {
namespace {

/// Throws Overflow.
std::vector<Reserve> reservesOf(const api::Workload& workload, const sizing::Environment& env, bool migrate) {
  const std::string& ns = workload.meta.ref.ns;
  if (!workload.vm() || rules::isSilenced(rules::Rule::QuotaExceeded, workload, env)) return {};
  const auto vm = sizing::sizeVm(*workload.vm(), ns, env);
  if (!vm || vm->refused()) return {};
  std::vector<Reserve> reserves;
  for (const HelperPod& helper : helperPodsOf(workload, *vm, env, migrate)) {
    // A VM that runs has its disks, and the quota counts the pods that attach them.
    if (!helper.expected || (workload.running > 0 && helper.phase != rules::Phase::Migration)) continue;
    for (auto& [quota, charge] : rules::chargesOf(helper.pod, ns, env)) {
      if (helper.phase == rules::Phase::Import && sizing::inScope(*quota, vm->pod))
        charge.add(rules::times(sizing::quotaCharge(*quota, vm->pod), -1));
      for (const auto& [key, amount] : charge) {
        if (amount > Quantity()) reserves.push_back({quota, key, amount, &workload, helper.phase});
      }
    }
  }
  return reserves;
}

}  // namespace

Neighbours::Neighbours(const cluster::WorkloadSet& set, bool migrate, const cluster::ForEach& forEach)
    : env_(&set.env) {
  auto claims = rules::claimsOf(set.sizable, set.env);
  std::erase_if(claims, [](const rules::Claim& each) { return each.stage == rules::Claim::Stage::Stopped; });
  std::vector<rules::Charges> charges(claims.size());
  std::vector<std::vector<Reserve>> reserves(claims.size());
  forEach(claims.size(), [&](std::size_t i) {
    const api::Workload& workload = *claims[i].workload;
    charges[i] = rules::chargesOf(workload, set.env);
    if (auto own = checked([&] { return reservesOf(workload, set.env, migrate); }))
      reserves[i] = std::move(*own);
  });
  for (std::size_t i = 0; i < claims.size(); ++i) {
    book_.charge(claims[i], charges[i]);
    for (const auto& [quota, each] : charges[i])
      shares_[claims[i].workload].emplace_back(quota, rules::times(each, claims[i].pods));
    for (const Reserve& each : reserves[i]) reserves_[{each.quota, each.key}].emplace(each.amount, each);
  }
}

Neighbours::Others Neighbours::without(const api::Workload& workload) const {
  Others others;
  const auto& quotas = env_->context->in(workload.meta.ref.ns).quotas;
  for (const api::Quota& quota : quotas) others.book.startFrom(quota, book_.demanded(quota, false));
  if (const auto share = shares_.find(&workload); share != shares_.end()) {
    for (const auto& [quota, charge] : share->second) others.book.refund(*quota, charge);
  }
  for (const api::Quota& quota : quotas) {
    for (const auto& [key, hard] : quota.hard) {
      const auto found = reserves_.find({&quota, key});
      if (found == reserves_.end()) continue;
      const auto& bySize = found->second;
      const auto largest =
          std::find_if(bySize.lower_bound(hard - others.book.inUse(quota).getOrZero(key)), bySize.end(),
                       [&](const auto& each) { return each.second.owner != &workload; });
      if (largest != bySize.end()) others.reserves.push_back(largest->second);
    }
  }
  return others;
}

}  // namespace vmfit::fit
