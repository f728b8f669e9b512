#include "query/diff/restart.h"

#include "core/rules/check.h"

namespace vmfit::diff {
namespace {

using rules::Charges;
using rules::Claim;

struct PricedClaim {
  Claim claim;
  Charges charges;
  Charges counted;    ///< What a pod that runs costs as it is.
  Charges elsewhere;  ///< The same under the other side's quotas.
};

std::vector<PricedClaim> priceClaims(const cluster::WorkloadSet& set, const cluster::WorkloadSet* other,
                                     const cluster::ForEach& forEach) {
  std::vector<PricedClaim> priced;
  for (const Claim& claim : rules::claimsOf(set.sizable, set.env)) priced.push_back({claim});
  forEach(priced.size(), [&](std::size_t i) {
    PricedClaim& each = priced[i];
    const auto pod = rules::podOf(*each.claim.workload, set.env);
    const auto price = [&](const std::optional<api::PodSpec>& spec, const sizing::Environment& env) {
      if (!spec) return Charges();
      // An overflow is reported when the workload is compared.
      return checked([&] { return rules::chargesOf(*spec, each.claim.workload->meta.ref.ns, env); })
          .value_or(Charges());
    };
    each.charges = price(pod, set.env);
    if (each.claim.stage != Claim::Stage::Running) return;
    const auto& running = each.claim.runningPod ? each.claim.runningPod : pod;
    each.counted = price(running, set.env);
    if (other) each.elsewhere = price(running, other->env);
  });
  return priced;
}

template <typename Predicate>
void refundRunning(rules::QuotaBook& book, const std::vector<PricedClaim>& claims,
                   Charges PricedClaim::* charges, const Predicate& applies) {
  for (const PricedClaim& each : claims) {
    if (each.claim.stage != Claim::Stage::Running) continue;
    for (const auto& [quota, charge] : each.*charges) {
      if (applies(*quota)) book.refund(*quota, rules::times(charge, each.claim.pods));
    }
  }
}

void chargeAsNew(rules::QuotaBook& book, const std::vector<PricedClaim>& claims) {
  for (const PricedClaim& each : claims) {
    Claim claim{each.claim.workload, each.claim.stage, each.claim.pods};
    if (claim.stage == Claim::Stage::Running) claim.stage = Claim::Stage::Wanted;
    book.charge(claim, each.charges);
  }
}

}  // namespace

Books bookRestarts(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                   const cluster::ForEach& forEach) {
  const auto oldClaims = priceClaims(before, &after, forEach);
  const auto newClaims = priceClaims(after, nullptr, forEach);
  // Two dumps each have a status of their own. Otherwise the one status counts the earlier pods.
  const auto sharesStatus = [&](const api::Quota& quota) {
    const auto* old = api::findNamed(before.env.context->in(quota.meta.ref.ns).quotas, quota.meta.ref.name);
    return old != nullptr && old->used == quota.used;
  };
  Books books;
  refundRunning(books.before, oldClaims, &PricedClaim::counted, [](const api::Quota&) { return true; });
  refundRunning(books.after, oldClaims, &PricedClaim::elsewhere, sharesStatus);
  refundRunning(books.after, newClaims, &PricedClaim::counted, std::not_fn(sharesStatus));
  chargeAsNew(books.before, oldClaims);
  chargeAsNew(books.after, newClaims);
  return books;
}

}  // namespace vmfit::diff
