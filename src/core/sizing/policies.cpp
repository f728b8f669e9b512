#include "core/sizing/policies.h"

#include <algorithm>

namespace vmfit::sizing {
namespace {

using Devices = api::Policy::Devices;

std::int64_t devicesCovered(const api::Policy& policy, const api::VmiSpec& vmi) {
  const auto covered = [&](const auto& device) { return covers(policy, device); };
  return std::ranges::count_if(vmi.passthrough, covered) + std::ranges::count_if(vmi.interfaces, covered);
}

}  // namespace

bool covers(const api::Policy& policy, const api::Passthrough& device) {
  // KubeVirt hands out the same device under `gpus` and under `hostDevices`.
  return (policy.devices == Devices::Gpu || policy.devices == Devices::HostDevice) &&
         policy.deviceName == device.resource;
}

bool covers(const api::Policy& policy, const api::Interface& interface) {
  if (interface.binding == api::Interface::Binding::Sriov) return policy.devices == Devices::Sriov;
  return policy.devices == Devices::BindingPlugin && policy.deviceName == interface.plugin;
}

Policies policiesFor(const api::VmiSpec& vmi, std::string_view ns, const Environment& env) {
  Policies policies;
  if (!env.vmfit) return policies;
  for (const api::Policy& policy : env.context->policies()) {
    if (policy.devices != Devices::EveryVm && devicesCovered(policy, vmi) == 0) continue;
    if (policy.selector.matches(vmi.labels) &&
        policy.namespaceSelector.matches(env.context->namespaceLabels(ns))) {
      policies.push_back(&policy);
    }
  }
  return policies;
}

Bytes memoryForGuest(Bytes perGiB, Bytes guest) {
  return (perGiB * (guest.roundedUp(1_Mi) / 1_Mi)).roundedUp(1_Ki) / 1024;
}

Bytes memoryAskedBy(const api::Policy& policy, const api::VmiSpec& vmi) {
  const Bytes forGuest = memoryForGuest(policy.perGuestGiB, vmi.memory.guestBytes());
  return policy.perVm + policy.perDevice * devicesCovered(policy, vmi) +
         policy.perVcpu * std::max<std::int64_t>(vmi.cpu.vcpus(), 1) + forGuest;
}

}  // namespace vmfit::sizing
