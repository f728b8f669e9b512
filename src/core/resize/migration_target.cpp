#include "core/resize/migration_target.h"

#include <algorithm>

#include "core/base/bisect.h"
#include "core/resize/hotplug.h"
#include "core/resize/pod_size.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

Quantity memoryRequestAt(const api::Instance& vmi, const api::VmSize& size, const sizing::Environment& env) {
  return computeAt(vmi, size, env).requests.getOrZero(api::kMemory);
}

}  // namespace

bool keepsRoomForShrink(const api::Instance& vmi, const sizing::Environment& env) {
  return inPlaceFor(vmi.ns, env).guest && !vmi.spec.memory.pageSize;
}

void addRoomForShrink(api::Ledger& ledger, const api::Instance& vmi, const sizing::Environment& env) {
  if (vmi.guest() >= vmi.guestRequested || !keepsRoomForShrink(vmi, env)) return;
  const Bytes has = std::max(
      vmi.guestRequested, std::min(vmi.guestCurrent, vmi.spec.memory.maxGuest.value_or(Quantity()).bytes()));
  ledger.setGrowth(api::kGuestShare, std::max(ledger.growthOf(api::kGuestShare), has - vmi.guest()));
}

bool lagsBehindShrink(const api::Instance& vmi) {
  return vmi.guestRequested > vmi.guest() || vmi.guestCurrent > vmi.guest() + kMostKeptBack;
}

void declineSmallTarget(api::Instance& vmi, const sizing::Environment& env) {
  // The spec has yet to follow a growth, which virt-handler would take back.
  if (vmi.hold == api::Hold::Adopting) vmi.spec.labels.erase(kTargetRequestLabel);
  if (vmi.guest() <= vmi.guestRequested) return vmi.spec.annotations.erase(kTargetTooSmallAnnotation);
  const std::string* label = vmi.spec.labels.find(kTargetRequestLabel);
  if (!label || !inPlaceFor(vmi.ns, env).guest || !env.traits().triedResizeInPlace) return;
  // Only once for a size. Where another webhook lowers each pod's request, the VM would migrate for ever.
  const std::string size = std::to_string(vmi.guest().count());
  const std::string* declined = vmi.spec.annotations.find(kTargetTooSmallAnnotation);
  if (declined && *declined == size) return;

  // Growth that the pod lacks is no cause: the controller adds that in place.
  const api::VmSize needed{vmi.guest(), vmi.socketsPlugged};
  if (Quantity::parse(*label).value_or(Quantity()) >= memoryRequestAt(vmi, needed, env)) return;
  vmi.spec.labels.erase(kTargetRequestLabel);
  vmi.spec.annotations.set(kTargetTooSmallAnnotation, size);
}

bool wasMadeForLess(const api::Instance& vmi, const api::Launcher& pod, const sizing::Environment& env) {
  constexpr Bytes kStep = sizing::kHotplugBlock;
  // On another release, a difference may be vmfit's own error.
  if (!env.traits().triedResizeInPlace) return false;
  if (!vmi.migratable || vmi.spec.cpu.dedicated || vmi.spec.memory.pageSize) return false;
  const api::Resources& has = settledResources(pod);
  const Quantity request = has.requests.getOrZero(api::kMemory) - pod.growthAtCreation;
  const api::Resources needed = computeAt(vmi, {vmi.guestRequested, vmi.socketsPlugged}, env);
  if (request >= needed.requests.getOrZero(api::kMemory) && atLeast(has, needed).requests == has.requests)
    return false;

  for (std::int64_t sockets = vmi.socketsPlugged; sockets > 0; --sockets) {
    const auto isWithin = [&](std::int64_t steps) {
      return memoryRequestAt(vmi, {kStep * steps, sockets}, env) <= request;
    };
    const Bytes most = vmi.spec.memory.maxGuest.value_or(Quantity(vmi.guestAtBoot)).bytes();
    const Bytes guest = most == vmi.guestAtBoot ? most
                                                : kStep * bisect<std::int64_t>(vmi.guestAtBoot / kStep,
                                                                               most / kStep + 1, 1, isWithin);
    const api::Resources made = computeAt(vmi, {guest, sockets}, env);
    if (made.requests.getOrZero(api::kMemory) == request &&
        made.requests.get(api::kCpu) == has.requests.get(api::kCpu))
      return true;
  }
  return false;
}

}  // namespace vmfit::resize
