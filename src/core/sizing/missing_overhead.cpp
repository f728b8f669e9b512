#include "core/sizing/missing_overhead.h"

#include <algorithm>

#include "core/sizing/growth.h"

namespace vmfit::sizing {

using api::kLedgerAnnotation;

std::optional<DueOverhead> dueOverhead(api::VmiSpec vmi, std::string_view ns, const Environment& env) {
  if (!env.vmfit || env.webhookSkips(ns) || hasUnreadableLedger(vmi)) return std::nullopt;
  const api::Ledger ledger = reviseLedger(vmi, vmi, ns, env).ledger;
  if (ledger.owedToPod().isZero()) return std::nullopt;
  vmi.annotations.set(kLedgerAnnotation, toJson(ledger));
  const auto sized = sizeVm({.spec = std::move(vmi), .bare = true, .admitted = true}, ns, env);
  if (!sized || sized->refused()) return std::nullopt;
  return DueOverhead{ledger.owedToPod(), sized->compute().requests.getOrZero(api::kMemory).bytes()};
}

Bytes missingOverhead(const api::PodSpec& pod, const api::Labels& annotations, const DueOverhead& due) {
  const api::Container* compute = pod.find(api::kComputeContainer);
  if (!compute) return {};
  const auto copy =
      annotations.contains(api::kLedgerAppliedAnnotation) ? api::ledgerOf(annotations) : std::nullopt;
  const Bytes missed = std::max(due.added - (copy ? copy->owedToPod() : Bytes()), Bytes());
  // The controller may have made up for it since.
  return std::clamp(due.request - compute->resources.requests.getOrZero(api::kMemory).bytes(), Bytes(),
                    missed);
}

Bytes missingOverhead(const api::LauncherPod& pod, const VmSizing& vm, const Environment& env) {
  api::VmiSpec vmi = vm.vmi;
  if (vmi.createdUnixSeconds == 0) {
    // A template was sized as the webhook would admit it now. The pod tells what it did then.
    vmi.createdUnixSeconds = pod.createdUnixSeconds;
    const auto ledger = api::ledgerOf(pod.meta.annotations);
    vmi.memory.addedOverhead = ledger && !ledger->onPod ? ledger->total : vm.ledger.base;
    ledger ? vmi.annotations.set(kLedgerAnnotation, toJson(*ledger))
           : vmi.annotations.erase(kLedgerAnnotation);
  }
  const auto due = dueOverhead(std::move(vmi), pod.meta.ref.ns, env);
  return due ? missingOverhead(pod.spec, pod.meta.annotations, *due) : Bytes();
}

std::string missingOverheadFix(const api::Installation& vmfit) {
  return vmfit.inPlace.overhead
             ? "restart the VM, or see `kubectl get instancerecords` for why the controller has not grown "
               "its pod"
             : "restart the VM, or set the chart's resize.enabled, and the controller grows its pod in place";
}

}  // namespace vmfit::sizing
