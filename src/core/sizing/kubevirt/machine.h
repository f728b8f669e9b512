#pragma once

#include <cstdint>

#include "core/api/workload.h"
#include "core/sizing/environment.h"

// The emulated machine of a VMI, as KubeVirt completes it.
namespace vmfit::sizing {

void applyPreferredMachine(api::VmiSpec& vmi, const api::Preference& preference);
/// The machine type, the CPU model, the pod network, the eviction strategy and what Hyper-V's features need.
void applyMachineDefaults(api::VmiSpec& vmi, const Environment& env);

/// The rate of the time stamp counter that the VMI's node must offer. Zero if it needs none, or none is
/// known.
std::int64_t tscFrequencyOf(const api::VmiSpec& vmi, const api::MachineStatus& status,
                            const Environment& env);

}  // namespace vmfit::sizing
