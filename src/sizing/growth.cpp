#include "sizing/growth.h"

#include <algorithm>
#include <map>

namespace vmfit::sizing {
namespace {

constexpr std::string_view kPolicySharePrefix = "policy/";
constexpr std::string_view kAnnotationSharePrefix = "annotation/";

Reservation asIfNew(model::VmiSpec vmi, std::string_view ns, const Environment& env) {
  return reserveOverhead(vmi, policiesFor(vmi, ns, env), env);
}

bool followsTheRules(std::string_view share, const Environment& env) {
  if (share.starts_with(kAnnotationSharePrefix)) return true;
  const auto* policy = model::findNamed(env.context->policies(), share.substr(kPolicySharePrefix.size()));
  return policy && appliesToRunning(*policy);
}

Bytes askedByTenant(const model::Ledger& ledger) {
  Bytes sum;
  for (const auto& share : ledger.shares) {
    if (share.name.starts_with(kAnnotationSharePrefix)) sum += share.bytes;
  }
  return sum;
}

/// A share that already covers what a change adds, as after an unplug, does not grow again.
Bytes movedBy(Bytes has, Bytes before, Bytes after) {
  const Bytes moved = has + after - before;
  return after > before ? std::max(has, std::min(moved, after)) : moved;
}

}  // namespace

bool appliesToRunning(const model::Policy& policy) {
  const std::string* value = policy.meta.annotations.find(kApplyToRunningAnnotation);
  return value && *value == "true";
}

Reservation reviseLedger(const model::VmiSpec& old, model::VmiSpec now, std::string_view ns,
                         const Environment& env) {
  const Bytes field = old.memory.addedBytes();
  model::Ledger ledger =
      model::ledgerOf(old.annotations).value_or(model::Ledger{.base = field, .total = field});
  // A tenant can change labels at will, so they are no cause for a policy to come or go.
  now.labels = old.labels;
  now.annotations.set(model::kLedgerAnnotation, toJson(ledger));
  const model::Ledger before = asIfNew(old, ns, env).ledger;
  const auto [after, refusal] = asIfNew(std::move(now), ns, env);

  std::map<std::string, Bytes> growth;
  for (const auto& share : after.shares) growth[share.name];
  for (const auto& share : std::exchange(ledger.growth, {})) growth[share.name] = share.bytes;
  for (auto& [name, bytes] : growth) {
    if (name.starts_with(kPolicySharePrefix) || name.starts_with(kAnnotationSharePrefix)) {
      const Bytes given = shareNamed(ledger, name);
      const Bytes asked = shareNamed(after, name);
      bytes = (followsTheRules(name, env) ? asked : movedBy(given + bytes, shareNamed(before, name), asked)) -
              given;
    }
    if (bytes > Bytes()) ledger.growth.push_back({name, bytes});
  }
  ledger.gated |= after.gated && !before.gated;
  return {std::move(ledger), askedByTenant(after) > askedByTenant(before) ? refusal : std::nullopt};
}

}  // namespace vmfit::sizing
