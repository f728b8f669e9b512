#include "core/admission/helper_pod.h"

#include <algorithm>

#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::admission {

std::optional<sizing::HelperPod> helperPodOf(const api::Labels& labels) {
  const auto has = [&](std::string_view key, std::string_view value) {
    const std::string* found = labels.find(key);
    return found != nullptr && *found == value;
  };
  if (has("kubevirt.io", "virt-launcher")) return sizing::HelperPod::Launcher;
  if (has("kubevirt.io", "hotplug-disk") || has("kubevirt.io", "virt-exporter") ||
      has("app", "containerized-data-importer")) {
    return sizing::HelperPod::Other;
  }
  return std::nullopt;
}

Result<sizing::HelperFit> patchHelpers(api::JsonPatch& patch, const api::PodSpec& pod, sizing::HelperPod kind,
                                       std::span<const api::LimitRange> ranges) {
  return checked([&] {
    // A container that an earlier webhook added gets its LimitRange defaults only after the last webhook.
    api::PodSpec fitted = pod;
    sizing::applyApiDefaults(fitted);
    sizing::applyLimitRangeDefaults(fitted, ranges);
    sizing::HelperFit fit = fitHelpers(fitted, kind, ranges);

    // A changed one is written with those defaults, or a limit written alone would become its request too.
    for (std::size_t i = 0; i < pod.containers.size(); ++i) {
      if (std::ranges::count(fit.changes, pod.containers[i].name, &sizing::HelperChange::container) > 0)
        writeContainerChanges(patch, pod, pod.containers[i], fitted.containers[i].resources);
    }
    return fit;
  });
}

}  // namespace vmfit::admission
