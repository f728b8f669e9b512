#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/amount.h"

namespace vmfit::sizing {

/// A value of RLIMIT_MEMLOCK.
struct LockLimit {
  Bytes bytes;
  bool unlimited = false;

  bool covers(Bytes need) const { return unlimited || bytes >= need; }
  bool operator==(const LockLimit&) const = default;
};

/// What libvirt looks at in a domain when it decides on a lock limit.
struct LockingDomain {
  Bytes memory;  ///< At boot, plus the whole size of any memory device.
  std::int64_t vfioDevices = 0;
  /// Devices that each pin the guest for themselves: vDPA interfaces and disks, and NVMe disks.
  std::int64_t separateDevices = 0;
  bool virtualIommu = false;
  std::optional<Bytes> hardLimit;
  bool locked = false;
};

/// How many times libvirt counts the guest's memory.
std::int64_t lockedCopies(const LockingDomain& domain);

/// The limit that libvirt 9.8 and later sets on QEMU, and fails if it may not. Nothing if it needs none.
std::optional<LockLimit> libvirtLockDemand(const LockingDomain& domain);

}  // namespace vmfit::sizing
