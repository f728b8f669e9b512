#include "core/resize/desired_size.h"

#include "core/resize/obstacle.h"
#include "core/sizing/growth.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

/// Whether the webhook keeps this size out of the VMI.
bool isKeptBack(const api::Instance& vmi, Bytes guest, const sizing::Environment& env) {
  return guest < vmi.guest() && checksShrinks(vmi.ns, env) && !hotplugObstacle(vmi, {vmi.guest()}, {guest});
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
  const auto [ledger, refusal] = sizing::reviseLedger(vmi.spec, revised, vmi.ns, env);
  if (refusal) return fail("{}; {}", refusal->message, refusal->fix);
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

api::VmSize sizeWith(const api::Instance& vmi, Bytes guest, const sizing::Environment& env) {
  const api::VmiSpec& spec = vmi.spec;
  const api::Ledger ledger =
      guest == vmi.guest() || sizing::hasUnreadableLedger(spec)
          ? sizing::ledgerOrEmpty(spec)
          : sizing::reviseLedger(spec, sizing::withSize(spec, guest, spec.cpu.sockets, env), vmi.ns, env)
                .ledger;
  return {guest, spec.cpu.sockets, ledger.totalGrowth()};
}

}  // namespace vmfit::resize
