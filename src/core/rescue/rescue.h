#pragma once

#include "core/api/rescue.h"
#include "core/resize/planner.h"

// The controller's part of a rescue: what is observed, to the next single write. A decision is stored before
// it is carried out, so a crash between any two writes neither loses a step nor gives it twice.
namespace vmfit::rescue {

struct RescueSettings {
  Bytes step = 128_Mi;       ///< The usual one. Fast growth gets up to four at once.
  Bytes cap = 1_Gi;          ///< For all rescues of a VMI's `compute`.
  Bytes helperCap = 256_Mi;  ///< For those of each other container.
  std::chrono::seconds leakAfter{3600};
};

struct RescueCase {
  api::RescueRequest request;
  /// Why the API server has just refused a `ResizeHelper`.
  std::optional<std::string> helperRefusal;
};

struct WriteDecision {
  api::RescueRequest request;  ///< With the decision in it.
  api::RescueDecision decision;
};
struct ResizeHelper {
  std::string pod;
  std::string container;
  api::Resources memory;
};

using RescueStep = std::variant<resize::Wait, WriteDecision, resize::WriteLedger, ResizeHelper>;

/// For a VM in which `nextResizeStep` has found nothing to do and nothing to wait for: it is that which gives
/// `compute` what the ledger says. Fails only where sizes overflow.
Result<RescueStep> nextRescueStep(const resize::Observed& observed, const RescueCase& rescue,
                                  const RescueSettings& settings, const resize::ResizeLimits& limits,
                                  const sizing::Environment& env);

}  // namespace vmfit::rescue
