#pragma once

#include <string_view>

#include "core/api/pod.h"

namespace vmfit::sizing {

inline constexpr std::string_view kGateContainer = "vmfit-gate";

/// The container that keeps a launcher unready until the node agent has raised its lock limit.
/// Its requests equal its limits, which suits a pod of any QoS class and any LimitRange ratio.
/// They are sized for the container runtime, which starts the gate and its probe inside these limits.
inline api::Container gateContainer() {
  const api::ResourceList size{{api::kCpu, 50_m}, {api::kMemory, 32_Mi}};
  return {.name = std::string(kGateContainer), .resources = {size, size}};
}

}  // namespace vmfit::sizing
