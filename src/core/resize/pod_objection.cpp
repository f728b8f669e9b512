#include "core/resize/pod_objection.h"

#include <algorithm>

#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubernetes/quota.h"

namespace vmfit::resize {

std::optional<Obstacle> objectToPod(const api::PodSpec& pod, const api::PodSpec* replaced,
                                    const api::PodSpec* running, const api::NamespaceContext& ns) {
  if (const auto errors = sizing::validationErrors(pod); !errors.empty())
    return Obstacle{Reason::InvalidPod, errors.front()};
  if (const auto breaches = sizing::limitRangeBreaches(pod, ns.limitRanges); !breaches.empty()) {
    return Obstacle{Reason::LimitRange,
                    fmt::format("the LimitRange {} refuses its pod: {}",
                                breaches.front().range->meta.ref.name, breaches.front().message())};
  }
  for (const api::Quota& quota : ns.quotas) {
    if (!sizing::inScope(quota, pod)) continue;
    api::ResourceList increase = sizing::quotaCharge(quota, pod);
    if (replaced) {
      for (const auto& [key, amount] : sizing::quotaCharge(quota, *replaced)) increase.add(key, amount * -1);
    }
    const auto used =
        quota.used.value_or(running ? sizing::quotaCharge(quota, *running) : api::ResourceList());
    for (const auto& [key, requested, taken, hard] : sizing::quotaExcess(quota, used, increase)) {
      return Obstacle{Reason::Quota,
                      fmt::format("{} takes {} more of {}, and the quota {} has {} left",
                                  replaced || !running ? "it" : "the pod to migrate to",
                                  api::describeAmount(key, requested), key, quota.meta.ref.name,
                                  api::describeAmount(key, std::max(hard - taken, Quantity())))};
    }
  }
  return std::nullopt;
}

}  // namespace vmfit::resize
