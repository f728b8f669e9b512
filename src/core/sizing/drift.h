#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/pod.h"

namespace vmfit::sizing {

/// One value in which a pod that exists differs from its prediction.
struct Drift {
  std::string container;
  std::string field;  ///< Such as "requests.memory".
  std::optional<Quantity> predicted;
  std::optional<Quantity> actual;
};

/// Device resources are left out: injectors outside KubeVirt add them. So are init containers that the pod
/// lacks, because a pod that began as a migration target has fewer.
std::vector<Drift> driftOf(const api::PodSpec& predicted, const api::PodSpec& actual);

}  // namespace vmfit::sizing
