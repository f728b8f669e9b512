#include "core/resize/shrink_refusals.h"

#include <algorithm>

namespace vmfit::resize {
namespace {

/// What must be left under a lowered limit when the guest has touched all its memory.
constexpr Bytes kShrinkMargin = 32_Mi;

/// A guest that is left with no free memory panics, so it keeps a tenth of its new size, and 128Mi at least.
Bytes headroomIn(Bytes guest) { return std::max(guest / 10, 128_Mi); }

}  // namespace

Bytes mostHiddenByKernel(Bytes boot) { return std::min(boot / 2, 1_Gi + boot / 32); }

std::optional<Bytes> hiddenByKernel(Bytes boot, Bytes current, Bytes memTotal) {
  if (memTotal > current) return std::nullopt;
  return std::min(current - memTotal, mostHiddenByKernel(boot));
}

std::optional<Obstacle> refuseToShrinkGuest(Bytes guest, std::optional<Bytes> used) {
  if (!used) {
    return Obstacle{Reason::GuestUseUnknown,
                    "the guest has not said how much memory it uses at its present size; it needs a balloon "
                    "driver, and a memBalloonStatsPeriod of 1 to 60 in KubeVirt"};
  }
  if (*used + headroomIn(guest) <= guest) return std::nullopt;
  return Obstacle{Reason::GuestUsesMemory,
                  fmt::format("the guest uses {}, and must keep {} free in {}", used->roundedUp(1_Mi),
                              headroomIn(guest).roundedUp(1_Mi), guest)};
}

Bytes lackingInLimit(Bytes limit, Bytes guest, Bytes overhead) {
  return guest + overhead + kShrinkMargin - limit;
}

std::optional<Obstacle> refuseToShrinkPod(Bytes limit, Bytes guest, std::optional<Bytes> overhead) {
  if (!overhead) return Obstacle{Reason::UseUnknown, "the agent cannot measure its pod"};
  if (lackingInLimit(limit, guest, *overhead) <= Bytes()) return std::nullopt;
  return Obstacle{
      Reason::OverheadTooLarge,
      fmt::format("its pod uses {} beside the guest, and would not have {} to spare under a limit of {}",
                  overhead->roundedUp(1_Mi), kShrinkMargin, limit)};
}

}  // namespace vmfit::resize
