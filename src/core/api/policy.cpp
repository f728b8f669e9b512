#include "core/api/policy.h"

#include <algorithm>
#include <tuple>

#include "core/api/object_times.h"

namespace vmfit::api {
namespace {

void readDevices(const Field& devices, Policy& policy) {
  if (!devices.isSet()) return;
  devices.allowOnly({"bindingPlugin", "gpu", "hostDevice", "sriov"});
  int kinds = 0;
  for (const auto& [key, kind] :
       {std::pair{"bindingPlugin", Policy::Devices::BindingPlugin}, std::pair{"gpu", Policy::Devices::Gpu},
        std::pair{"hostDevice", Policy::Devices::HostDevice}}) {
    if (devices[key].text().empty()) continue;
    policy.devices = kind;
    policy.deviceName = devices[key].text();
    ++kinds;
  }
  if (devices["sriov"].isSet()) {
    policy.devices = Policy::Devices::Sriov;
    ++kinds;
  }
  // A misspelt kind must not turn a policy for one device into a policy for every VM.
  if (kinds != 1) devices.reject("give exactly one of bindingPlugin, gpu, hostDevice and sriov");
}

}  // namespace

Result<void> checkLimits(const Policy& policy) {
  for (const auto& [name, size, most] :
       {std::tuple{"perVM", policy.perVm, 64_Gi}, std::tuple{"perDevice", policy.perDevice, 16_Gi},
        std::tuple{"perVCPU", policy.perVcpu, 1_Gi}, std::tuple{"perGuestGiB", policy.perGuestGiB, 1_Gi}}) {
    if (!size.isZero() && (size < 16_Ki || size > most))
      return fail("{} must be 0, or between 16Ki and {}. Is the unit right?", name, most);
  }
  return {};
}

Policy readPolicy(const Field& object) {
  const Field spec = object.required("spec");
  const Field memory = spec["memory"];
  spec.allowOnly({"devices", "memory", "locksGuestMemory", "namespaceSelector", "selector"});
  memory.allowOnly({"perVM", "perDevice", "perVCPU", "perGuestGiB"});
  const auto size = [&](std::string_view name) { return memory[name].memory().value_or(Quantity()).bytes(); };
  Policy policy{.perVm = size("perVM"),
                .perDevice = size("perDevice"),
                .perVcpu = size("perVCPU"),
                .perGuestGiB = size("perGuestGiB"),
                .locks = spec["locksGuestMemory"].named<Policy::Locks>(),
                .namespaceSelector = readSelector(spec["namespaceSelector"]),
                .selector = readSelector(spec["selector"]),
                .changedUnixSeconds = specTimeOf(object)};
  readDevices(spec["devices"], policy);
  const bool countsDevices = !policy.perDevice.isZero() || policy.locks == Policy::Locks::PerDevice;
  if (countsDevices && policy.devices == Policy::Devices::EveryVm) {
    spec.reject("perDevice and PerDevice need `devices` to say which devices to count");
  }
  const bool stored = object["metadata"]["uid"].present();
  if (const Result<void> plausible = checkLimits(policy); !plausible && !stored)
    memory.reject(plausible.error().message);
  // Else it overflows the sums of every VM, which the webhook would refuse and the agent would lose.
  if (std::max({policy.perVm, policy.perDevice, policy.perVcpu, policy.perGuestGiB}) > 16384_Gi)
    memory.reject("a size is above the 16Ti that a ledger can record");
  return policy;
}

}  // namespace vmfit::api
