#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/resize/obstacle.h"
#include "plan/resize/planner.h"

// What an edit of a VM would set off, before it is made.
namespace vmfit::plan {

/// The contribution that `vmfit resize --overhead` sets.
inline constexpr std::string_view kResizeOverheadAnnotation = "overhead.vmfit.io/resize";

struct ResizeRequest {
  std::optional<Bytes> memory;
  std::optional<std::int64_t> sockets;
  std::optional<std::string> instancetype;
  std::optional<Bytes> overhead;
};

struct Forecast {
  enum class Route : std::uint8_t { Nothing, InPlace, Migration, Restart, Never };

  Route route = Route::Nothing;
  Cause cause;  ///< Why it is not in place.
  model::VmSize from;
  model::VmSize to;
  model::Resources podBefore;  ///< Of `compute`.
  model::Resources podAfter;
  std::vector<std::string> warnings;
};

/// The objects that a VM from a file would have just after its start.
Result<Observed> asIfRunning(const model::Workload& workload, const sizing::Environment& env);

/// `running` is null for a VM that is stopped.
Result<Forecast> forecastResize(const model::Workload& workload, const Observed* running,
                                const ResizeRequest& request, const sizing::Environment& env);

/// A merge patch of the VM, or of a VMI that has none. `retry` is left out where empty.
std::string resizePatch(const model::Vm& vm, const ResizeRequest& request, std::string_view retry = {});

}  // namespace vmfit::plan
