#pragma once

#include <string>
#include <vector>

#include "core/api/pod.h"

namespace vmfit::sizing {

/// All that decides where a pod may run, but for its size.
struct Placement {
  api::Labels labels;
  api::Labels nodeSelector;
  api::Scheduling scheduling;
  std::vector<std::string> claims;
};

inline Placement placementOf(const api::PodSpec& pod, api::Labels labels) {
  return {std::move(labels), pod.nodeSelector, pod.scheduling ? *pod.scheduling : api::Scheduling(),
          pod.claims};
}

}  // namespace vmfit::sizing
