#include "core/api/policy_limits.h"

#include <tuple>

namespace vmfit::api {

Result<void> checkLimits(const Policy& policy) {
  for (const auto& [name, size, most] :
       {std::tuple{"perVM", policy.perVm, 64_Gi}, std::tuple{"perDevice", policy.perDevice, 16_Gi},
        std::tuple{"perVCPU", policy.perVcpu, 1_Gi}, std::tuple{"perGuestGiB", policy.perGuestGiB, 1_Gi}}) {
    if (!size.isZero() && (size < 16_Ki || size > most))
      return fail("{} must be 0, or between 16Ki and {}. Is the unit right?", name, most);
  }
  return {};
}

}  // namespace vmfit::api
