#include "core/sizing/placement.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::sizing {

Placement placementOf(const api::PodSpec& pod, api::Labels labels) {
  Placement placement{std::move(labels), pod.nodeSelector,
                      pod.scheduling ? *pod.scheduling : api::Scheduling(), pod.claims};
  addDefaultTolerations(placement.scheduling);
  return placement;
}

void addDefaultTolerations(api::Scheduling& scheduling) {
  for (const char* key : {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}) {
    const auto covers = [&](const api::Toleration& each) {
      return isAnyOf(each.taint.key, {key, ""}) && isAnyOf(each.taint.effect, {"NoExecute", ""});
    };
    if (std::ranges::none_of(scheduling.tolerations, covers))
      scheduling.tolerations.push_back({{key, "", "NoExecute"}, true});
  }
}

}  // namespace vmfit::sizing
