#pragma once

#include <cstdint>

#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubevirt/defaults.h"

namespace vmfit::sizing {

/// The step in which virtio-mem plugs memory, unless the guest has larger pages.
inline constexpr Bytes kHotplugBlock = 2_Mi;

inline constexpr Bytes kSmallestHotplugGuest = 1_Gi;
inline constexpr std::int64_t kMostHotplugVcpus = 512;

inline Bytes hotplugBlockOf(const api::MemorySpec& memory) {
  return memory.pageSize == "1Gi" ? 1_Gi : kHotplugBlock;
}

/// KubeVirt tries to plug memory beside a vDPA interface, and QEMU refuses.
std::optional<Obstacle> vdpaObstacle(const api::VmiSpec& vmi);

/// What virt-controller writes into a running VMI when its VM asks for another guest size.
void hotplugMemory(api::VmiSpec& vmi, Bytes guest);

/// A running VMI at another size. Unlike `hotplugMemory`, this always moves a memory limit with the guest.
api::VmiSpec withSize(api::VmiSpec vmi, Bytes guest, std::int64_t sockets, const Environment& env);

}  // namespace vmfit::sizing
