#include "core/sizing/kubevirt/hotplug.h"

#include <algorithm>

namespace vmfit::sizing {
namespace {

void hotplugSockets(model::VmiSpec& vmi, std::int64_t sockets, const Environment& env) {
  const std::int64_t before = vmi.cpu.vcpus();
  vmi.cpu.sockets = sockets;
  const Millicores change = 1000_m / env.kubevirt->cpuAllocationRatio * (vmi.cpu.vcpus() - before);
  for (model::ResourceList* list : {&vmi.resources.requests, &vmi.resources.limits}) {
    if (const Quantity cpu = list->getOrZero(model::kCpu); !cpu.isZero())
      list->set(model::kCpu, std::max<Quantity>(cpu + change, 1_m));
  }
}

}  // namespace

void hotplugMemory(model::VmiSpec& vmi, Bytes guest) {
  using model::kMemory;
  const Quantity growth = guest - vmi.memory.guestBytes();
  vmi.memory.guest = guest;
  auto& [requests, limits] = vmi.resources;
  if (const auto request = requests.get(kMemory); request && *request + growth < Quantity(guest)) {
    // KubeVirt then drops the overcommit, and leaves the limit where it was.
    requests.set(kMemory, guest);
    return;
  }
  if (requests.contains(kMemory)) requests.add(kMemory, growth);
  if (limits.contains(kMemory)) limits.add(kMemory, growth);
}

model::VmiSpec withSize(model::VmiSpec vmi, Bytes guest, std::int64_t sockets, const Environment& env) {
  if (const Bytes growth = guest - vmi.memory.guestBytes(); !growth.isZero()) {
    const auto limit = vmi.resources.limits.get(model::kMemory);
    hotplugMemory(vmi, guest);
    if (limit) vmi.resources.limits.set(model::kMemory, std::max<Quantity>(*limit + growth, guest));
  }
  if (sockets != vmi.cpu.sockets) hotplugSockets(vmi, sockets, env);
  return vmi;
}

}  // namespace vmfit::sizing
