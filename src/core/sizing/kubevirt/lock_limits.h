#pragma once

#include <optional>

#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"
#include "core/sizing/memlock.h"
#include "core/sizing/policies.h"

namespace vmfit::sizing {

enum class LockedProcess : std::uint8_t {
  Libvirt,  ///< Before every start.
  Qemu,     ///< After a migration, and before an SR-IOV interface is attached.
};

/// What virt-handler sets, over anything that was there. Nothing where it leaves this VMI's limit alone.
std::optional<LockLimit> kubevirtLockGrant(const api::VmiSpec& vmi, LockedProcess process,
                                           const Environment& env);

/// The domain as libvirt will see it at boot, with the devices that these policies say lock the guest.
LockingDomain lockingDomainOf(const api::VmiSpec& vmi, const Policies& policies, const Environment& env);

/// Whether libvirt asks for a limit on a migration target before virt-handler has set one there. It does for
/// devices that travel with the domain, such as vDPA's; VFIO devices are attached afterwards, or forbid the
/// move.
bool locksTooEarlyOnTarget(const api::VmiSpec& vmi, const Policies& policies, const Environment& env);

/// Interfaces of a binding plugin that has "vdpa" in its name, and that no policy speaks for.
std::int64_t undeclaredVdpaInterfaces(const api::VmiSpec& vmi, const Policies& policies);

}  // namespace vmfit::sizing
