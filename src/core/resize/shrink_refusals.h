#pragma once

#include <optional>

#include "core/resize/obstacle.h"

// The measurements on which vmfit refuses to take memory away from a running VM.
namespace vmfit::resize {

/// The most that a guest's kernel is believed to set aside at boot, and so to leave out of MemTotal.
Bytes mostHiddenByKernel(Bytes boot);
/// That part of a guest that has `current`. A `memTotal` from before a growth gives too much, and one from
/// before a shrink too little. Nothing if it is above `current`.
std::optional<Bytes> hiddenByKernel(Bytes boot, Bytes current, Bytes memTotal);

/// Before the guest is asked: whether it can spare the memory. `used` is what it cannot give up, with the
/// part that its kernel hides.
std::optional<Obstacle> refuseToShrinkGuest(Bytes guest, std::optional<Bytes> used);

/// What a limit lacks for the guest, the overhead that was measured, and a margin. Negative if it has more.
Bytes lackingInLimit(Bytes limit, Bytes guest, Bytes overhead);
/// Before the pod's limit comes down to `limit`.
std::optional<Obstacle> refuseToShrinkPod(Bytes limit, Bytes guest, std::optional<Bytes> overhead);

}  // namespace vmfit::resize
