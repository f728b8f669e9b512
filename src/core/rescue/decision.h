#pragma once

#include "core/rescue/rescue.h"
#include "core/resize/situation.h"

// How much a container that is short of memory gets. These throw Overflow.
namespace vmfit::plan {

/// What the ledger says that rescues have given to `compute`.
Bytes rescueShareOf(const model::Instance& vmi);

/// The streak if another rescue were due now.
model::Streak continued(const model::Streak& streak, Timestamp now);

/// `earlier` is the container's latest verdict in this pod, or an empty one.
model::Verdict judgeShortage(const Situation& at, const model::Shortage& shortage,
                             const model::Verdict& earlier, const RescueSettings& settings);

}  // namespace vmfit::plan
