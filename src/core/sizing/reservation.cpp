#include "core/sizing/reservation.h"

#include <algorithm>

#include "core/base/bisect.h"
#include "core/sizing/kubevirt/lock_limits.h"
#include "core/sizing/kubevirt/migratability.h"

namespace vmfit::sizing {
namespace {

using api::Ledger;
using api::VmiSpec;

constexpr std::string_view kVdpaPlugin = "vdpa";

void setAddedOverhead(VmiSpec& vmi, Bytes bytes) {
  if (bytes.isZero() && !vmi.memory.addedOverhead) return;
  vmi.memory.addedOverhead = bytes;
  vmi.memory.hasReservedOverhead = true;
}

void addShare(Ledger& ledger, std::string name, Bytes bytes) {
  if (bytes.isZero()) return;
  ledger.shares.push_back({std::move(name), bytes});
  ledger.total += bytes;
}

/// The vDPA binding plugin has a webhook of its own, which gives a VM `memLock: Required` and 1Gi plus a
/// guest for each further interface. It leaves no mark, so it is known by that amount being there.
Bytes vdpaWebhookAmount(const VmiSpec& vmi) {
  const std::int64_t interfaces = std::ranges::count(vmi.interfaces, kVdpaPlugin, &api::Interface::plugin);
  return interfaces == 0 ? Bytes() : 1_Gi + vmi.memory.guestBytes() * (interfaces - 1);
}

bool isForVdpa(const api::Policy* policy) {
  return policy->devices == api::Policy::Devices::BindingPlugin && policy->deviceName == kVdpaPlugin;
}

/// Whether `memLock: Required` is only vmfit's own from an earlier call.
bool ownsMemLock(const VmiSpec& vmi, const std::optional<Ledger>& previous) {
  if (!previous || !previous->setMemLock) return false;
  const Bytes byVdpaWebhook = vdpaWebhookAmount(vmi);
  return byVdpaWebhook.isZero() || vmi.memory.addedBytes() - previous->total != byVdpaWebhook;
}

void addPolicyShares(Ledger& ledger, const VmiSpec& vmi, const Policies& policies, Bytes alreadyForVdpa) {
  for (const api::Policy* policy : policies) {
    const Bytes asked = memoryAskedBy(*policy, vmi);
    const Bytes met = isForVdpa(policy) ? std::min(asked, alreadyForVdpa) : Bytes();
    alreadyForVdpa -= met;
    addShare(ledger, "policy/" + policy->meta.ref.name, asked - met);
  }
}

/// Returns their sum.
Bytes addAnnotationShares(Ledger& ledger, const VmiSpec& vmi) {
  // In name order, so that the ledger does not depend on who wrote first.
  std::vector<std::pair<std::string_view, Bytes>> contributions;
  for (const auto& [key, value] : vmi.annotations.entries) {
    if (!key.starts_with(api::kOverheadAnnotationPrefix)) continue;
    contributions.emplace_back(std::string_view(key).substr(api::kOverheadAnnotationPrefix.size()),
                               Quantity::parse(value).value_or(Quantity()).bytes());
  }
  std::ranges::sort(contributions);
  const Bytes before = ledger.total;
  for (const auto& [name, bytes] : contributions) addShare(ledger, fmt::format("annotation/{}", name), bytes);
  return ledger.total - before;
}

std::optional<Refusal> refuseAboveCap(Bytes asked, const Environment& env) {
  if (!env.vmfit || !env.vmfit->tenantOverheadCap || asked <= *env.vmfit->tenantOverheadCap)
    return std::nullopt;
  const Bytes cap = *env.vmfit->tenantOverheadCap;
  return Refusal{
      fmt::format(
          "addedOverhead and overhead.vmfit.io annotations ask for {}, and the administrator allows {}",
          precise(asked), cap.isZero() ? "none" : precise(cap)),
      "ask for less, or ask the administrator for an OverheadPolicy"};
}

/// Chooses who provides the lock limit. Where virt-handler overwrites the agent's, the agent restores it
/// before libvirt looks, or else for the next attempt to start. After a migration there is no time for that.
void provideLock(Ledger& ledger, VmiSpec& vmi, const Policies& policies, const Environment& env) {
  const bool agent = env.vmfit && env.vmfit->hasAgentOn(vmi.architecture);
  const bool policyLocks = std::ranges::any_of(
      policies, [](const auto* policy) { return policy->locks != api::Policy::Locks::None; });
  if (!agent && !policyLocks) return;
  const auto need = libvirtLockDemand(lockingDomainOf(vmi, policies, env));
  if (!need) return;

  const auto grant = kubevirtLockGrant(vmi, LockedProcess::Libvirt, env);
  if (agent && (!grant || (!grant->covers(need->bytes) && passthroughForbidsMigration(vmi, env)))) {
    ledger.gated = true;
    return;
  }
  // Recorded without an agent too, so that one enabled later lets this VMI migrate.
  ledger.gatedTarget = locksTooEarlyOnTarget(vmi, policies, env);
  if (env.acceptsReservedOverhead()) {
    addShare(ledger, std::string(kLockPaddingShare), paddingToLock(vmi, need->bytes, env));
    setAddedOverhead(vmi, ledger.total);
    if (!grant) ledger.setMemLock = vmi.memory.memLockRequired = vmi.memory.hasReservedOverhead = true;
  }
}

}  // namespace

Bytes baseOf(Bytes field, const std::optional<Ledger>& previous) {
  if (!previous || previous->onPod) return field;
  // At the total it is a second call or an export; above it, a later webhook has added its own.
  if (field >= previous->total) return previous->base + (field - previous->total);
  return field;
}

Bytes paddingToLock(VmiSpec vmi, Bytes need, const Environment& env) {
  const Bytes present = vmi.memory.addedBytes();
  vmi.memory.memLockRequired = true;
  const auto grantWith = [&](Bytes padding) {
    vmi.memory.addedOverhead = present + padding;
    return *kubevirtLockGrant(vmi, LockedProcess::Libvirt, env);
  };
  const LockLimit unpadded = grantWith(Bytes());
  if (unpadded.covers(need)) return {};

  // A byte of padding grants one byte, or more under an overhead ratio, in uneven steps.
  const Bytes enough = need - unpadded.bytes;
  const Bytes tooLittle = env.kubevirt->overheadRatio ? Bytes() : enough - Bytes(1);
  return bisect(enough, tooLittle, Bytes(1), [&](Bytes padding) { return grantWith(padding).covers(need); });
}

Reservation reserveOverhead(VmiSpec& vmi, const Policies& policies, const Environment& env) {
  const auto previous = api::ledgerOf(vmi.annotations);
  if (ownsMemLock(vmi, previous)) vmi.memory.memLockRequired = false;
  const Bytes base = baseOf(vmi.memory.addedBytes(), previous);
  // A tenant can write the same fields, so they are credited only where a policy vouches for vDPA.
  const bool credited = vmi.memory.memLockRequired && base >= vdpaWebhookAmount(vmi) &&
                        std::ranges::any_of(policies, isForVdpa);
  const Bytes byVdpaWebhook = credited ? vdpaWebhookAmount(vmi) : Bytes();

  Ledger ledger{.base = base, .total = base};
  addPolicyShares(ledger, vmi, policies, byVdpaWebhook);
  const Bytes byTenant = base - byVdpaWebhook + addAnnotationShares(ledger, vmi);
  ledger.onPod = !env.acceptsReservedOverhead() && !ledger.shares.empty();
  // A VMI that was exported from a cluster with the field gives its shares back here, to get them on the pod.
  if (previous || !ledger.shares.empty()) setAddedOverhead(vmi, ledger.onPod ? base : ledger.total);
  provideLock(ledger, vmi, policies, env);
  return {std::move(ledger), refuseAboveCap(byTenant, env)};
}

Bytes shareNamed(const Ledger& ledger, std::string_view name) {
  const auto share = std::ranges::find(ledger.shares, name, &Ledger::Share::name);
  return share == ledger.shares.end() ? Bytes() : share->bytes;
}

}  // namespace vmfit::sizing
