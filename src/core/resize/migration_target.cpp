#include "core/resize/migration_target.h"

#include <algorithm>

#include "core/resize/hotplug.h"
#include "core/resize/rendered_size.h"
#include "core/sizing/growth.h"

namespace vmfit::resize {

bool keepsRoomForShrink(const api::Instance& vmi, const sizing::Environment& env) {
  return inPlaceFor(vmi.ns, env).guest && !vmi.spec.memory.pageSize;
}

sizing::Reservation ledgerAfterWrite(const api::Instance& old, const api::Instance& vmi,
                                     const sizing::Environment& env) {
  sizing::Reservation revised = sizing::reviseLedger(old.spec, vmi.spec, old.ns, env);
  if (vmi.guest() >= vmi.guestRequested || !keepsRoomForShrink(vmi, env)) return revised;
  const Bytes has = std::max(
      vmi.guestRequested, std::min(vmi.guestCurrent, vmi.spec.memory.maxGuest.value_or(Quantity()).bytes()));
  api::Ledger& ledger = revised.ledger;
  ledger.setGrowth(api::kGuestShare, std::max(ledger.growthOf(api::kGuestShare), has - vmi.guest()));
  return revised;
}

bool lagsBehindShrink(const api::Instance& vmi) {
  return vmi.guestRequested > vmi.guest() || vmi.guestCurrent > vmi.guest() + kMostKeptBack;
}

void declineSmallTarget(api::Instance& vmi, const sizing::Environment& env) {
  if (vmi.guest() <= vmi.guestRequested) {
    vmi.spec.annotations.erase(kTargetTooSmallAnnotation);
    return;
  }
  const std::string* label = vmi.spec.labels.find(kTargetRequestLabel);
  if (!label || !inPlaceFor(vmi.ns, env).guest || !env.traits().triedResizeInPlace) return;
  // Only once for a size. Where another webhook lowers each pod's request, the VM would migrate for ever.
  const std::string size = std::to_string(vmi.guest().count());
  const std::string* declined = vmi.spec.annotations.find(kTargetTooSmallAnnotation);
  if (declined && *declined == size) return;

  const api::VmSize needed{vmi.guest(), vmi.socketsPlugged, sizing::ledgerOrEmpty(vmi.spec).totalGrowth()};
  const Bytes hugepages = vmi.spec.memory.pageSize ? vmi.guest() : Bytes();
  if (Quantity::parse(*label).value_or(Quantity()) >= memoryRequestAt(vmi, needed, env) + hugepages) return;
  vmi.spec.labels.erase(kTargetRequestLabel);
  vmi.spec.annotations.set(kTargetTooSmallAnnotation, size);
}

}  // namespace vmfit::resize
