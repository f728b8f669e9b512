#include "core/sizing/kubevirt/hotplug.h"

#include <algorithm>

namespace vmfit::sizing {
namespace {

void hotplugSockets(api::VmiSpec& vmi, std::int64_t sockets, const Environment& env) {
  const std::int64_t before = vmi.cpu.vcpus();
  vmi.cpu.sockets = sockets;
  const Millicores change = 1000_m / env.kubevirt->cpuAllocationRatio * (vmi.cpu.vcpus() - before);
  for (api::ResourceList* list : {&vmi.resources.requests, &vmi.resources.limits}) {
    if (const Quantity cpu = list->getOrZero(api::kCpu); !cpu.isZero())
      list->set(api::kCpu, std::max<Quantity>(cpu + change, 1_m));
  }
}

}  // namespace

std::optional<Obstacle> vdpaObstacle(const api::VmiSpec& vmi) {
  // vhost-vdpa has QEMU disable the discarding of RAM, without which it realizes no virtio-mem device.
  const auto isVdpa = [](const api::Interface& each) {
    return each.plugin.find("vdpa") != std::string::npos;
  };
  if (std::ranges::none_of(vmi.interfaces, isVdpa)) return std::nullopt;
  return Obstacle{"QEMU cannot plug memory into a guest that has a vDPA interface",
                  "restart the VM to change its memory"};
}

void hotplugMemory(api::VmiSpec& vmi, Bytes guest) {
  using api::kMemory;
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

api::VmiSpec withSize(api::VmiSpec vmi, Bytes guest, std::int64_t sockets, const Environment& env) {
  if (const Bytes growth = guest - vmi.memory.guestBytes(); !growth.isZero()) {
    const auto limit = vmi.resources.limits.get(api::kMemory);
    hotplugMemory(vmi, guest);
    if (limit) vmi.resources.limits.set(api::kMemory, std::max<Quantity>(*limit + growth, guest));
  }
  if (sockets != vmi.cpu.sockets) hotplugSockets(vmi, sockets, env);
  return vmi;
}

}  // namespace vmfit::sizing
