#pragma once

#include <cstdint>

#include "model/vmi_spec.h"
#include "sizing/environment.h"

namespace vmfit::sizing {

/// What virt-controller writes into a running VMI when its VM asks for another guest size.
void hotplugMemory(model::VmiSpec& vmi, Bytes guest);

/// A running VMI at another size. Unlike `hotplugMemory`, this always moves a memory limit with the guest.
model::VmiSpec withSize(model::VmiSpec vmi, Bytes guest, std::int64_t sockets, const Environment& env);

}  // namespace vmfit::sizing
