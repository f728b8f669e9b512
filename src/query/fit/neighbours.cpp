#include "query/fit/neighbours.h"

#include <algorithm>

#include "core/rules/check.h"
#include "query/fit/helper_pods.h"

namespace vmfit::whatif {
namespace {

/// Throws Overflow.
std::vector<Reserve> reservesOf(const model::Workload& workload, const sizing::Environment& env,
                                bool migrate) {
  const std::string& ns = workload.meta.ref.ns;
  if (!workload.vm() || checks::isSilenced(checks::Rule::QuotaExceeded, workload, env)) return {};
  const auto vm = sizing::sizeVm(*workload.vm(), ns, env);
  if (!vm || vm->refused()) return {};
  std::vector<Reserve> reserves;
  for (const Visitor& visitor : visitorsOf(workload, *vm, env, migrate)) {
    // A VM that runs has its disks, and the quota counts the pods that attach them.
    if (!visitor.expected || (workload.running > 0 && visitor.phase != checks::Phase::Migration)) continue;
    for (auto& [quota, charge] : checks::chargesOf(visitor.pod, ns, env)) {
      if (visitor.phase == checks::Phase::Import && sizing::inScope(*quota, vm->pod))
        charge.add(checks::times(sizing::quotaCharge(*quota, vm->pod), -1));
      for (const auto& [key, amount] : charge) {
        if (amount > Quantity()) reserves.push_back({quota, key, amount, &workload, visitor.phase});
      }
    }
  }
  return reserves;
}

}  // namespace

Crowd::Crowd(const World& world, bool migrate, const ForEach& forEach) : env_(&world.env) {
  auto claims = checks::claimsOf(world.sizable, world.env);
  std::erase_if(claims,
                [](const checks::Claim& each) { return each.stage == checks::Claim::Stage::Stopped; });
  std::vector<checks::Charges> charges(claims.size());
  std::vector<std::vector<Reserve>> reserves(claims.size());
  forEach(claims.size(), [&](std::size_t i) {
    const model::Workload& workload = *claims[i].workload;
    charges[i] = checks::chargesOf(workload, world.env);
    if (auto own = checked([&] { return reservesOf(workload, world.env, migrate); }))
      reserves[i] = std::move(*own);
  });
  for (std::size_t i = 0; i < claims.size(); ++i) {
    book_.charge(claims[i], charges[i]);
    for (const auto& [quota, each] : charges[i])
      shares_[claims[i].workload].emplace_back(quota, checks::times(each, claims[i].pods));
    for (const Reserve& each : reserves[i]) reserves_[{each.quota, each.key}].emplace(each.amount, each);
  }
}

Crowd::Others Crowd::without(const model::Workload& workload) const {
  Others others;
  const auto& quotas = env_->context->in(workload.meta.ref.ns).quotas;
  for (const model::Quota& quota : quotas) others.book.startFrom(quota, book_.demanded(quota, false));
  if (const auto share = shares_.find(&workload); share != shares_.end()) {
    for (const auto& [quota, charge] : share->second) others.book.refund(*quota, charge);
  }
  for (const model::Quota& quota : quotas) {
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

}  // namespace vmfit::whatif
