#include "unit/core/resize/oracle.h"

#include <algorithm>
#include <array>

#include "core/api/ledger.h"

namespace vmfit::test::oracle {
namespace {

using api::kMemory;
using api::Resources;

constexpr std::array kSides{&Resources::requests, &Resources::limits};

Bytes memoryIn(const api::ResourceList& list) { return list.getOrZero(kMemory).bytes(); }

}  // namespace

Resources renderCompute(const api::VmiSpec& vmi, Bytes added) {
  const std::int64_t vcpus = vmi.cpu.sockets * vmi.cpu.cores;
  const Bytes request = memoryIn(vmi.resources.requests);
  const Bytes pageTables((request.count() + 999) / 1000 * 1000 / 512);
  const Bytes overhead =
      260_Mi + 8_Mi * vcpus + pageTables + (vmi.passthrough.empty() ? Bytes() : 1_Gi) + added;
  Resources compute{{{api::kCpu, 100_m * vcpus},
                     {kMemory, (request.isZero() ? vmi.memory.guest->bytes() : request) + overhead}}};
  if (vmi.resources.limits.contains(kMemory))
    compute.limits.set(kMemory, memoryIn(vmi.resources.limits) + overhead);
  return compute;
}

Resources computeNeeded(api::VmiSpec booted, Bytes guest, std::int64_t sockets, Bytes annotated) {
  booted.memory.guest = guest;
  booted.cpu.sockets = sockets;
  for (const auto side : kSides) {
    if ((booted.resources.*side).contains(kMemory)) (booted.resources.*side).set(kMemory, guest);
  }
  return renderCompute(
      booted, annotated + (booted.passthrough.empty() ? Bytes() : kPolicyPerGiB * (guest / 1_Mi) / 1024));
}

void hotplugMemory(api::Instance& vmi, Bytes guest) {
  auto& [requests, limits] = vmi.spec.resources;
  vmi.spec.memory.guest = guest;
  if (!requests.contains(kMemory)) return;
  const Bytes change = guest - vmi.guestCurrent;
  if (memoryIn(requests) + change < guest) return requests.set(kMemory, guest);
  requests.add(kMemory, change);
  limits.add(kMemory, change);
}

bool policyAdmits(const api::Instance& old, const api::Instance& now, bool shrinkEnabled) {
  const Bytes change = now.guest() - old.guest();
  const bool isMarked = old.spec.annotations.contains("vmfit.io/in-place-only");
  if (isMarked && now.spec.cpu.sockets != old.spec.cpu.sockets && now.spec.cpu.sockets != old.socketsPlugged)
    return false;
  const auto isChanging = [](const api::Instance& vmi) { return vmi.memoryChanging || vmi.cpuChanging; };
  if (isMarked && old.hold != api::Hold::Adopting)
    return change.isZero() && now.spec.cpu.sockets == old.spec.cpu.sockets &&
           (isChanging(old) || !isChanging(now));
  if (change.isZero()) return true;
  const bool recorded = old.hold == api::Hold::Adopting && now.guest() >= old.guestRequested;
  if (shrinkEnabled && change < Bytes() && !recorded) return false;
  const Bytes room = api::ledgerOf(now.spec.annotations).value_or(api::Ledger()).growthOf("guest");
  if (!shrinkEnabled && change < Bytes() && now.guest() + room < old.guestRequested) return false;
  return std::ranges::all_of(kSides, [&](const auto side) {
    const Bytes has = memoryIn(now.spec.resources.*side);
    return has.isZero() || has == now.guest() || has == memoryIn(old.spec.resources.*side) + change;
  });
}

bool policyAdmitsTarget(const api::Instance& vmi) {
  const std::string* ledger = vmi.spec.annotations.find("vmfit.io/ledger");
  return !ledger || ledger->find("\"guest\":") == std::string::npos;
}

}  // namespace vmfit::test::oracle
