#pragma once

#include <string>
#include <vector>

#include "core/api/workload.h"

namespace vmfit::sizing {

/// All that decides where a pod may run, but for its size.
struct Placement {
  api::Labels labels;
  api::Labels nodeSelector;
  api::Scheduling scheduling;
  std::vector<std::string> claims;
  const api::Vm* vm = nullptr;  ///< Whose templates may describe those claims.
};

Placement placementOf(const api::PodSpec& pod, api::Labels labels);

/// The API server lets each pod stay for a while on a node that is not ready or not reachable.
void addDefaultTolerations(api::Scheduling& scheduling);

}  // namespace vmfit::sizing
