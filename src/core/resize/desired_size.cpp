#include "core/resize/desired_size.h"

#include <algorithm>

#include "core/resize/migration_target.h"
#include "core/resize/obstacle.h"
#include "core/sizing/growth.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

/// Whether the webhook keeps this size out of the VMI.
bool isKeptBack(const api::Instance& vmi, Bytes guest, const sizing::Environment& env) {
  return (guest < vmi.guest() ? checksShrinks(vmi.ns, env) : isInPlaceOnly(vmi, env)) &&
         !hotplugObstacle(vmi, {vmi.guest()}, {guest});
}

/// A guest that grows ahead of its spec may be migrated at any moment, and the target must hold it.
Bytes neededGuestShare(const Observed& observed, const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  const Bytes has = guestShareOf(vmi);
  const Bytes wanted = observed.machine ? observed.machine->guest.value_or(Bytes()) : Bytes();
  const Bytes ahead = std::max(wanted - vmi.guest(), Bytes());
  const bool growsAhead = vmi.migratable && isInPlaceOnly(vmi, env) &&
                          !inPlaceObstacle(vmi, {vmi.guest()}, {vmi.guest() + ahead}, env);
  const bool mayHaveMore = observed.isGuestInDoubt() || lagsBehindShrink(vmi);
  return std::max(growsAhead ? ahead : std::min(ahead, has), mayHaveMore ? has : Bytes());
}

void takeOverheadOf(const api::VmiSpec& wanted, api::VmiSpec& vmi) {
  for (const auto& [key, value] : wanted.annotations.entries) {
    if (key.starts_with(api::kOverheadAnnotationPrefix)) vmi.annotations.set(key, value);
  }
  const Bytes raise =
      wanted.memory.addedBytes() - sizing::baseOf(vmi.memory.addedBytes(), api::ledgerOf(vmi.annotations));
  raise > Bytes() ? vmi.annotations.set(kRaisedOverheadAnnotation, Quantity(raise).str())
                  : vmi.annotations.erase(kRaisedOverheadAnnotation);
}

}  // namespace

Result<std::optional<api::Labels>> revisedAnnotations(const Observed& observed,
                                                      const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  if (!inPlaceFor(vmi.ns, env).overhead || sizing::hasUnreadableLedger(vmi.spec)) return std::nullopt;
  api::VmiSpec revised = vmi.spec;
  if (observed.machine) takeOverheadOf(observed.machine->vm.spec, revised);
  auto [ledger, refusal] = sizing::reviseLedger(vmi.spec, revised, vmi.ns, env);
  if (refusal) return fail("{}; {}", refusal->message, refusal->fix);
  ledger.setGrowth(api::kGuestShare, neededGuestShare(observed, env));
  if (sizing::changesLedger(vmi.spec, ledger))
    revised.annotations.set(api::kLedgerAnnotation, toJson(ledger));
  if (revised.annotations.entries == vmi.spec.annotations.entries) return std::nullopt;
  return std::move(revised.annotations);
}

std::optional<Bytes> guestWantedByMachine(const Observed& observed, const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  const std::optional<Bytes> guest = observed.machine ? observed.machine->guest : std::nullopt;
  if (!guest || *guest == vmi.guest() || vmi.memoryPending() || !inPlaceFor(vmi.ns, env).guest)
    return std::nullopt;
  return !vmi.migratable || isKeptBack(vmi, *guest, env) ? guest : std::nullopt;
}

std::optional<std::int64_t> socketsWantedByMachine(const Observed& observed, const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  if (!observed.machine || !isInPlaceOnly(vmi, env) || vmi.pending()) return std::nullopt;
  const std::int64_t sockets = observed.machine->vm.spec.cpu.sockets;
  return sockets > vmi.spec.cpu.sockets ? std::optional(sockets) : std::nullopt;
}

Bytes guestShareOf(const api::Instance& vmi) {
  return sizing::ledgerOrEmpty(vmi.spec).growthOf(api::kGuestShare);
}

bool wantsShrinkInPlace(const Observed& observed, const sizing::Environment& env) {
  const std::optional<Bytes> guest = guestWantedByMachine(observed, env);
  const api::Instance& vmi = observed.vmi;
  return guest && *guest < vmi.guest() && !inPlaceObstacle(vmi, {vmi.guest()}, {*guest}, env);
}

std::string requestFor(const api::Instance& vmi, const std::optional<api::Machine>& machine) {
  if (machine) return machine->request;
  const std::string* retry = vmi.spec.annotations.find(api::kRetryAnnotation);
  return retry ? retry->substr(0, 64) : "";
}

api::VmSize sizeWith(const api::Instance& vmi, Bytes guest, const sizing::Environment& env,
                     std::optional<std::int64_t> sockets) {
  const api::VmiSpec& spec = vmi.spec;
  const std::int64_t count = sockets.value_or(spec.cpu.sockets);
  const api::Ledger ledger =
      (guest == vmi.guest() && !sockets) || sizing::hasUnreadableLedger(spec)
          ? sizing::ledgerOrEmpty(spec)
          : sizing::reviseLedger(spec, sizing::withSize(spec, guest, count, env), vmi.ns, env).ledger;
  return {guest, count, ledger.totalGrowth()};
}

}  // namespace vmfit::resize
