#pragma once

#include <string>

#include "core/api/meta.h"
#include "core/base/amount.h"
#include "core/base/result.h"

namespace vmfit::api {

/// A vmfit.io OverheadPolicy: the memory that a kind of device needs, and what it locks.
struct Policy {
  enum class Devices : std::uint8_t { EveryVm, BindingPlugin, Gpu, HostDevice, Sriov };
  enum class Locks : std::uint8_t { None, Once, PerDevice };

  Meta meta;
  Devices devices = Devices::EveryVm;
  std::string deviceName;  ///< The plugin or the resource.
  Bytes perVm;
  Bytes perDevice;
  Bytes perVcpu;
  Bytes perGuestGiB;
  Locks locks = Locks::None;
  Selector namespaceSelector;
  Selector selector;                    ///< Of the VMI's labels.
  std::int64_t changedUnixSeconds = 0;  ///< A VMI that is older was not meant to get it as it is now.
};

Policy readPolicy(const Field& object);

/// Fails for an amount that no device needs, so that its unit or its field is surely mistaken. The CRD has
/// the same limits, but a policy that was stored before it had them is still read and applied.
Result<void> checkLimits(const Policy& policy);

}  // namespace vmfit::api
