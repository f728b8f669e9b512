#include "core/cluster/external_quota.h"

#include "core/sizing/kubernetes/quota.h"

// AAQ's part follows its pkg/aaq-controller/built-in-usage-calculators, as of 1.8.
namespace vmfit::cluster {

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
    if (resource.ends_with("instances")) resource = "pods";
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

std::vector<QuotaOverrun> overrunsFor(std::span<const ExternalQuota> quotas, const PodChange& change) {
  std::vector<QuotaOverrun> overruns;
  for (const ExternalQuota& external : quotas) {
    const api::Quota& quota = external.quota;
    const ResourceList used = quota.used.value_or(chargeOf(external, change.before));
    if (Shortages shortages = shortagesOf(quota.hard, used, increaseOf(external, change)); !shortages.empty())
      overruns.push_back({&quota, std::move(shortages)});
  }
  return overruns;
}

}  // namespace vmfit::cluster
