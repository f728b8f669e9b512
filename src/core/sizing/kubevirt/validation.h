#pragma once

#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubevirt/refusal.h"

namespace vmfit::sizing {

/// Why virt-api would refuse a VMI that has its defaults, or virt-controller would render no pod for it.
/// Only causes that bear on size are looked for.
Refusals validateVmi(const api::VmiSpec& vmi, const Environment& env);

}  // namespace vmfit::sizing
