#pragma once

#include "core/rescue/rescue.h"
#include "core/resize/situation.h"

// How much a container that is short of memory gets. These throw Overflow.
namespace vmfit::rescue {

/// What the ledger says that rescues have given to `compute`.
Bytes rescueShareOf(const api::Instance& vmi);

/// The streak if another rescue were due now.
api::Streak continued(const api::Streak& streak, Timestamp now);

/// `earlier` is the container's latest decision in this pod, or an empty one.
api::RescueDecision judgeShortage(const resize::Situation& at, const api::Shortage& shortage,
                                  const api::RescueDecision& earlier, const RescueSettings& settings);

}  // namespace vmfit::rescue
