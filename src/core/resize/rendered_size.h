#pragma once

#include "core/resize/planner.h"

// Tells from a launcher's resources which size KubeVirt made it for. These throw Overflow.
namespace vmfit::resize {

Quantity memoryRequestAt(const api::Instance& vmi, const api::VmSize& size, const sizing::Environment& env);

/// That is the size in the status, unless the pod is the target of a migration that began in the middle of a
/// resize.
api::VmSize renderedSize(const Observed& observed, const api::Launcher& pod, const sizing::Environment& env);

/// Whether this pod is exactly what KubeVirt makes for less memory or fewer sockets than the guest has.
bool wasMadeForLess(const api::Instance& vmi, const api::Launcher& pod, const sizing::Environment& env);

}  // namespace vmfit::resize
