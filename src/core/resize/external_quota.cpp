#include "core/resize/external_quota.h"

#include <algorithm>

#include "core/sizing/kubernetes/quota.h"

// AAQ's part follows its pkg/aaq-controller/built-in-usage-calculators, as of 1.8.
namespace vmfit::resize {

using api::ExternalQuota;
using api::ResourceList;

PodSize launcherSize(api::PodSpec spec, const api::Instance& vmi, Bytes guest, std::int64_t sockets) {
  api::CpuSpec cpu = vmi.spec.cpu;
  cpu.sockets = sockets;
  return {std::move(spec), PodSize::Guest{guest, cpu.vcpus()}};
}

ResourceList chargeOf(const ExternalQuota& external, const PodSize& pod) {
  if (!sizing::inScope(external.quota, pod.spec)) return {};
  ResourceList charge;
  if (!pod.guest || external.launchers == ExternalQuota::Launchers::Pod)
    charge = sizing::quotaCharge(external.quota, pod.spec);
  if (!pod.guest || !external.isApplicationAware()) return charge;

  const ResourceList guest{{api::kCpu, Quantity::of(pod.guest->vcpus)},
                           {api::kMemory, Quantity(pod.guest->memory)}};
  for (const auto& [key, hard] : external.quota.hard) {
    constexpr std::string_view kSuffix = "/vmi";
    std::string_view resource = key;
    if (resource.ends_with(kSuffix)) {
      resource.remove_suffix(kSuffix.size());
    } else if (external.launchers != ExternalQuota::Launchers::Guest) {
      continue;
    }
    if (const auto amount = sizing::quotaCharge(resource, {guest, guest})) charge.set(key, *amount);
  }
  return charge;
}

ResourceList increaseOf(const ExternalQuota& external, const PodChange& change) {
  // AAQ charges a migration's target only with what it has beyond the source.
  const ResourceList freed =
      change.migrates && !external.isApplicationAware() ? ResourceList() : chargeOf(external, change.before);
  ResourceList increase;
  for (const auto& [key, amount] : chargeOf(external, change.after)) {
    if (amount > freed.getOrZero(key)) increase.set(key, amount - freed.getOrZero(key));
  }
  return increase;
}

std::optional<Obstacle> objectToChange(std::span<const ExternalQuota> quotas, const PodChange& change) {
  for (const ExternalQuota& external : quotas) {
    const api::Quota& quota = external.quota;
    const ResourceList used = quota.used.value_or(chargeOf(external, change.before));
    for (const auto& [key, requested, taken, hard] :
         sizing::quotaExcess(quota, used, increaseOf(external, change))) {
      const std::string_view resource = std::string_view(key).substr(0, key.rfind("/vmi"));
      return Obstacle{
          Reason::Quota,
          fmt::format("{} takes {} more of {}, and the {} {} has {} left",
                      change.migrates ? "the pod to migrate to" : "it",
                      api::describeAmount(resource, requested), key, quota.meta.ref.kind, quota.meta.ref.name,
                      api::describeAmount(resource, std::max(hard - taken, Quantity())))};
    }
  }
  return std::nullopt;
}

}  // namespace vmfit::resize
