#include "core/sizing/kubevirt/lock_limits.h"

#include <algorithm>
#include <set>

#include "core/sizing/kubevirt/overhead.h"

namespace vmfit::sizing {
namespace {

using api::Interface;
using api::VmiSpec;
using Locks = api::Policy::Locks;

Bytes lockBaseOf(const VmiSpec& vmi, LockBase base) {
  const Quantity request = vmi.resources.requests.getOrZero(api::kMemory);
  const Quantity guest = vmi.memory.guest.value_or(request);
  switch (base) {
    case LockBase::Request: return request.bytes();
    case LockBase::Guest: return guest.bytes();
    case LockBase::MaxGuestOrRequest: return vmi.memory.maxGuest.value_or(request).bytes();
    case LockBase::MaxGuestOrRequestOrGuest:
      return vmi.memory.maxGuest.value_or(request.isZero() ? guest : request).bytes();
  }
  return {};
}

/// The strongest claim decides, so two policies for one device do not count it twice.
template <typename Device>
Locks locksOf(const Device& device, const Policies& policies) {
  Locks locks = Locks::None;
  for (const auto* policy : policies) {
    if (covers(*policy, device)) locks = std::max(locks, policy->locks);
  }
  return locks;
}

bool isUsb(const api::Passthrough& device, const Environment& env) {
  const auto& permitted = env.kubevirt->permittedDevices;
  return permitted && std::ranges::count(permitted->usb, device.resource) > 0;
}

}  // namespace

std::optional<LockLimit> kubevirtLockGrant(const VmiSpec& vmi, LockedProcess process,
                                           const Environment& env) {
  const std::int64_t vfioDevices = vmi.vfioDevices();
  if (vfioDevices == 0 && !vmi.cpu.realtime && vmi.encryption != api::Encryption::Sev &&
      !vmi.memory.memLockRequired) {
    return std::nullopt;
  }
  const Traits& traits = env.traits();
  if (traits.lockUnlimited) return LockLimit{.unlimited = true};

  // Older handlers take their own architecture, for which the cluster's default is the best guide.
  const auto& architecture =
      traits.lockUsesVmiArchitecture ? vmi.architecture : env.kubevirt->defaultArchitecture;
  const Bytes base =
      lockBaseOf(vmi, process == LockedProcess::Libvirt ? traits.libvirtLockBase : traits.qemuLockBase);
  const std::int64_t moreCopies =
      traits.lockCopyPerVfioDevice ? std::max<std::int64_t>(vfioDevices - 1, 0) : 0;
  return LockLimit{sumOf(hypervisorOverhead(vmi, architecture, env)) + base.roundedUp(1_k) +
                   base * moreCopies};
}

LockingDomain lockingDomainOf(const VmiSpec& vmi, const Policies& policies, const Environment& env) {
  LockingDomain domain{.memory = vmi.memory.guestBytes()};
  const auto addVfio = [&](Locks locks) {
    ++(locks == Locks::PerDevice ? domain.separateDevices : domain.vfioDevices);
  };
  for (const auto& device : vmi.passthrough) {
    if (!isUsb(device, env)) addVfio(locksOf(device, policies));
  }
  std::set<std::string_view> pluginsCounted;
  for (const Interface& interface : vmi.interfaces) {
    const Locks locks = locksOf(interface, policies);
    if (interface.binding == Interface::Binding::Sriov) {
      addVfio(locks);
    } else if (locks == Locks::PerDevice ||
               (locks == Locks::Once && pluginsCounted.insert(interface.plugin).second)) {
      ++domain.separateDevices;
    }
  }
  domain.separateDevices += undeclaredVdpaInterfaces(vmi, policies);
  const bool anyLocks =
      std::ranges::any_of(policies, [](const auto* policy) { return policy->locks != Locks::None; });
  if (anyLocks && lockedCopies(domain) == 0) domain.separateDevices = 1;
  return domain;
}

bool locksTooEarlyOnTarget(const VmiSpec& vmi, const Policies& policies, const Environment& env) {
  if (env.traits().setsLockOnMigrationTarget) return false;
  const LockingDomain domain = lockingDomainOf(vmi, policies, env);
  const std::int64_t vfio =
      vmi.count(Interface::Binding::Sriov) +
      std::ranges::count_if(vmi.passthrough, [&](const auto& device) { return !isUsb(device, env); });
  return domain.vfioDevices + domain.separateDevices > vfio;
}

std::int64_t undeclaredVdpaInterfaces(const VmiSpec& vmi, const Policies& policies) {
  return std::ranges::count_if(vmi.interfaces, [&](const Interface& interface) {
    return interface.plugin.find("vdpa") != std::string::npos && locksOf(interface, policies) == Locks::None;
  });
}

}  // namespace vmfit::sizing
