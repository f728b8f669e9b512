#include "core/resize/rendered_size.h"

#include <algorithm>
#include <vector>

#include "core/base/bisect.h"
#include "core/resize/pod_size.h"
#include "core/sizing/growth.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

/// The guest for which KubeVirt renders this request, of those that the VMI can have.
std::optional<Bytes> guestWithRequest(const api::Instance& vmi, std::int64_t sockets, const Quantity& request,
                                      const sizing::Environment& env) {
  constexpr Bytes kStep = sizing::kHotplugBlock;
  const auto isWithin = [&](std::int64_t steps) {
    return memoryRequestAt(vmi, {kStep * steps, sockets}, env) <= request;
  };
  const Bytes most = vmi.spec.memory.maxGuest.value_or(Quantity(vmi.guestAtBoot)).bytes();
  const Bytes guest = most == vmi.guestAtBoot ? most
                                              : kStep * bisect<std::int64_t>(vmi.guestAtBoot / kStep,
                                                                             most / kStep + 1, 1, isWithin);
  return memoryRequestAt(vmi, {guest, sockets}, env) == request ? std::optional(guest) : std::nullopt;
}

/// Only page tables make a request so odd a number that no surplus of another kind passes for a guest.
bool requestRevealsGuest(const api::Instance& vmi, const sizing::Environment& env) {
  if (!vmi.migratable || !vmi.spec.memory.maxGuest || vmi.spec.memory.pageSize) return false;
  const auto requestAt = [&](Bytes guest) { return memoryRequestAt(vmi, {guest, vmi.socketsPlugged}, env); };
  return !(requestAt(vmi.guest() + sizing::kHotplugBlock) - requestAt(vmi.guest()))
              .bytes()
              .isMultipleOf(1_Mi);
}

}  // namespace

Quantity memoryRequestAt(const api::Instance& vmi, const api::VmSize& size, const sizing::Environment& env) {
  return computeAt(vmi, size, env).requests.getOrZero(api::kMemory);
}

api::VmSize renderedSize(const Observed& observed, const api::Launcher& pod, const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  const api::Ledger ledger = sizing::ledgerOrEmpty(vmi.spec);
  const Bytes added = pod.missedByWebhook ? ledger.totalGrowth() - ledger.owedToPod() : pod.growthAtCreation;
  const Quantity request = settledResources(pod).requests.getOrZero(api::kMemory) - added;
  const bool resizedBefore = observed.record && observed.record->instanceUid == vmi.uid;
  const api::VmSize former =
      resizedBefore ? observed.record->resize.from : api::VmSize{vmi.guest(), vmi.socketsPlugged};
  const Bytes asked = resizedBefore ? observed.record->resize.asked.guest : vmi.guest();

  // It may have been made between two edits, at a size that no object names any more.
  std::vector<std::int64_t> socketCounts{vmi.socketsPlugged};
  for (std::int64_t count = std::max(vmi.spec.cpu.sockets, former.sockets); count > 0; --count) {
    if (count != vmi.socketsPlugged) socketCounts.push_back(count);
  }
  for (const std::int64_t sockets : socketCounts) {
    for (const Bytes guest : {vmi.guestRequested, vmi.guest(), former.guest, asked}) {
      if (memoryRequestAt(vmi, {guest, sockets}, env) == request) return {guest, sockets};
    }
    if (!requestRevealsGuest(vmi, env)) continue;
    if (const auto guest = guestWithRequest(vmi, sockets, request, env)) return {*guest, sockets};
  }
  return {vmi.guestRequested, vmi.socketsPlugged};
}

bool wasMadeForLess(const api::Instance& vmi, const api::Launcher& pod, const sizing::Environment& env) {
  // On another release, a difference may be vmfit's own error.
  if (!env.traits().triedResizeInPlace) return false;
  if (!vmi.migratable || vmi.spec.cpu.dedicated || vmi.spec.memory.pageSize) return false;
  const api::Resources& has = settledResources(pod);
  const Quantity request = has.requests.getOrZero(api::kMemory) - pod.growthAtCreation;
  const api::Resources needed = computeAt(vmi, {vmi.guestRequested, vmi.socketsPlugged}, env);
  if (request >= needed.requests.getOrZero(api::kMemory) && atLeast(has, needed).requests == has.requests)
    return false;

  for (std::int64_t sockets = vmi.socketsPlugged; sockets > 0; --sockets) {
    const auto guest = guestWithRequest(vmi, sockets, request, env);
    if (guest &&
        computeAt(vmi, {*guest, sockets}, env).requests.get(api::kCpu) == has.requests.get(api::kCpu))
      return true;
  }
  return false;
}

}  // namespace vmfit::resize
