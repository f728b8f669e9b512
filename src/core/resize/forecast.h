#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/resize/obstacle.h"
#include "core/resize/planner.h"
#include "core/resize/vm_edit.h"

// What an edit of a VM would set off, before it is made.
namespace vmfit::plan {

struct Forecast {
  enum class Route : std::uint8_t { Nothing, InPlace, Migration, Restart, Never };

  Route route = Route::Nothing;
  Cause cause;  ///< Why it is not in place.
  model::VmSize from;
  model::VmSize to;
  model::Resources podBefore;  ///< Of `compute`.
  model::Resources podAfter;
  Bytes hugepagesBefore;
  Bytes hugepagesAfter;
  ResizeRequest edit;          ///< What was asked for, and all that has to change with it.
  std::vector<Cause> hazards;  ///< Each takes the user's consent.
  std::vector<std::string> warnings;
};

/// The objects that a VM from a file would have just after its start.
Result<Observed> asIfRunning(const model::Workload& workload, const sizing::Environment& env);

/// `running` is null for a VM that is stopped. `neighbours` are the other workloads that use its quotas.
Result<Forecast> forecastResize(const model::Workload& workload, const Observed* running,
                                std::span<const model::Workload* const> neighbours,
                                const ResizeRequest& request, const sizing::Environment& env);

}  // namespace vmfit::plan
