#pragma once

#include <string_view>
#include <vector>

#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"

namespace vmfit::sizing {

using Policies = std::vector<const api::Policy*>;

/// The policies that select this VMI and find a device of theirs in it. None where vmfit is not installed.
Policies policiesFor(const api::VmiSpec& vmi, std::string_view ns, const Environment& env);

bool covers(const api::Policy& policy, const api::Passthrough& device);
bool covers(const api::Policy& policy, const api::Interface& interface);

/// What a policy's `perGuestGiB` comes to.
Bytes memoryForGuest(Bytes perGiB, Bytes guest);

/// The memory that a policy asks for a VMI that has its defaults.
Bytes memoryAskedBy(const api::Policy& policy, const api::VmiSpec& vmi);

}  // namespace vmfit::sizing
