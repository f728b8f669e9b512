#pragma once

#include "core/api/policy.h"
#include "core/base/result.h"

namespace vmfit::api {

/// Fails for an amount that no device needs, so that its unit or its field is surely mistaken. The CRD has
/// the same limits, but a policy that was stored before it had them is still read and applied.
Result<void> checkLimits(const Policy& policy);

}  // namespace vmfit::api
