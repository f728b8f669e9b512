#pragma once

#include <optional>

#include "core/resize/obstacle.h"

// The measurements on which vmfit refuses to take memory away from a running VM.
namespace vmfit::resize {

/// Before the guest is asked: whether it can spare the memory. `used` is what it says that it cannot give up.
std::optional<Obstacle> refuseToShrinkGuest(Bytes guest, std::optional<Bytes> used);

/// What a limit lacks for the guest, the overhead that was measured, and a margin. Negative if it has more.
Bytes lackingInLimit(Bytes limit, Bytes guest, Bytes overhead);
/// Before the pod's limit comes down to `limit`.
std::optional<Obstacle> refuseToShrinkPod(Bytes limit, Bytes guest, std::optional<Bytes> overhead);

}  // namespace vmfit::resize
