#include "core/sizing/memlock.h"

#include <algorithm>

namespace vmfit::sizing {

std::int64_t lockedCopies(const LockingDomain& domain) {
  // Without a virtual IOMMU all VFIO devices share one mapping of the guest.
  return domain.separateDevices +
         (domain.virtualIommu ? domain.vfioDevices : std::min<std::int64_t>(domain.vfioDevices, 1));
}

std::optional<LockLimit> libvirtLockDemand(const LockingDomain& domain) {
  if (domain.hardLimit) return LockLimit{*domain.hardLimit};
  if (domain.locked) return LockLimit{.unlimited = true};
  const std::int64_t copies = lockedCopies(domain);
  if (copies == 0) return std::nullopt;
  return LockLimit{domain.memory.roundedUp(1_Mi) * copies + 1_Gi};
}

}  // namespace vmfit::sizing
