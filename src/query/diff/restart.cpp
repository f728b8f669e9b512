#include "query/diff/restart.h"

#include "core/rules/check.h"

namespace vmfit::whatif {
namespace {

using checks::Charges;
using checks::Claim;

struct PricedClaim {
  Claim claim;
  Charges charges;
  Charges counted;    ///< What a pod that runs costs as it is.
  Charges elsewhere;  ///< The same under the other world's quotas.
};

std::vector<PricedClaim> priceClaims(const World& world, const World* other, const ForEach& forEach) {
  std::vector<PricedClaim> priced;
  for (const Claim& claim : checks::claimsOf(world.sizable, world.env)) priced.push_back({claim});
  forEach(priced.size(), [&](std::size_t i) {
    PricedClaim& each = priced[i];
    const auto pod = checks::podOf(*each.claim.workload, world.env);
    const auto price = [&](const std::optional<model::PodSpec>& spec, const sizing::Environment& env) {
      if (!spec) return Charges();
      // An overflow is reported when the workload is compared.
      return checked([&] { return checks::chargesOf(*spec, each.claim.workload->meta.ref.ns, env); })
          .value_or(Charges());
    };
    each.charges = price(pod, world.env);
    if (each.claim.stage != Claim::Stage::Running) return;
    const auto& running = each.claim.runningPod ? each.claim.runningPod : pod;
    each.counted = price(running, world.env);
    if (other) each.elsewhere = price(running, other->env);
  });
  return priced;
}

template <typename Predicate>
void refundRunning(checks::QuotaBook& book, const std::vector<PricedClaim>& claims,
                   Charges PricedClaim::* charges, const Predicate& applies) {
  for (const PricedClaim& each : claims) {
    if (each.claim.stage != Claim::Stage::Running) continue;
    for (const auto& [quota, charge] : each.*charges) {
      if (applies(*quota)) book.refund(*quota, checks::times(charge, each.claim.pods));
    }
  }
}

void chargeAsNew(checks::QuotaBook& book, const std::vector<PricedClaim>& claims) {
  for (const PricedClaim& each : claims) {
    Claim claim{each.claim.workload, each.claim.stage, each.claim.pods};
    if (claim.stage == Claim::Stage::Running) claim.stage = Claim::Stage::Wanted;
    book.charge(claim, each.charges);
  }
}

}  // namespace

Books bookRestarts(const World& before, const World& after, const ForEach& forEach) {
  const auto oldClaims = priceClaims(before, &after, forEach);
  const auto newClaims = priceClaims(after, nullptr, forEach);
  // Two dumps each have a status of their own. Otherwise the one status counts the earlier pods.
  const auto sharesStatus = [&](const model::Quota& quota) {
    const auto* old = model::findNamed(before.env.context->in(quota.meta.ref.ns).quotas, quota.meta.ref.name);
    return old != nullptr && old->used == quota.used;
  };
  Books books;
  refundRunning(books.before, oldClaims, &PricedClaim::counted, [](const model::Quota&) { return true; });
  refundRunning(books.after, oldClaims, &PricedClaim::elsewhere, sharesStatus);
  refundRunning(books.after, newClaims, &PricedClaim::counted, std::not_fn(sharesStatus));
  chargeAsNew(books.before, oldClaims);
  chargeAsNew(books.after, newClaims);
  return books;
}

}  // namespace vmfit::whatif
