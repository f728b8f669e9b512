#include <algorithm>
#include <array>

#include "query/why/causes.h"

namespace vmfit::why {
namespace {

using api::Resize;

struct Remedy {
  std::string_view reason;
  std::string_view fix;
};

/// The others are limits of resizing in place, for which there is only KubeVirt's own way.
constexpr auto kRemedies = std::to_array<Remedy>(
    {{"PodResizeRefused",
      "make room for the larger pod in the namespace's quota and LimitRanges, or on a larger node"},
     {"Infeasible", "migrate the VM; to a larger node, if it is room that the kubelet lacks"},
     {"Deferred", "free room on its node, or migrate the VM"},
     {"PodResizeTimedOut", "see the kubelet's log on its node"},
     {"CgroupTooSmall", "see the kubelet's log on its node"},
     {"AgentSilent", "see that vmfit's agent is ready on its node"},
     {"CgroupUnknown", "see the log of vmfit's agent on its node"},
     {"LockLimitTooLow", "give vmfit's agent CAP_SYS_RESOURCE on its node"},
     {"GuestDidNotAccept", "install or load the virtio-mem driver in the guest"},
     {"GuestPaused", "unpause the VM"},
     {"GuestUseUnknown", "install or load the balloon driver in the guest"},
     {"GuestUsesMemory", "free memory in the guest, or ask for a smaller step"},
     {"GuestKeptMemory", "have the guest bring plugged memory online as movable, or restart the VM"},
     {"OverheadTooLarge", "add overhead, or ask for a smaller step"},
     {"Misaligned", "ask for the size that the message offers"},
     {"NotRecorded", "see that vmfit's webhook and virt-controller are ready"}});

std::string describeChange(const Resize& resize) {
  const auto& [from, to] = std::tie(resize.from, resize.asked);
  if (from.guest != to.guest) return fmt::format("from {} to {}", from.guest, to.guest);
  if (from.sockets != to.sockets) return fmt::format("from {} to {} sockets", from.sockets, to.sockets);
  return fmt::format("by {} of overhead", to.overheadGrowth - from.overheadGrowth);
}

std::string_view describeOutcome(Resize::Phase phase) {
  switch (phase) {
    case Resize::Phase::HandedOver: return "was left to a migration";
    case Resize::Phase::NeedsRestart: return "needs a restart";
    case Resize::Phase::Failed: return "failed";
    default: return "is waiting";
  }
}

}  // namespace

std::optional<Cause> explainResize(const WorkloadEvidence& known) {
  const api::Record* record = known.resizeRecord;
  if (record == nullptr || record->resize.phase == Resize::Phase::Resized) return std::nullopt;
  const Resize& resize = record->resize;
  const api::OrderResult* answer = resize.reason.empty() ? record->answer() : nullptr;
  const std::string& reason = answer ? answer->reason : resize.reason;
  if (reason.empty()) return std::nullopt;

  const bool handedOver = resize.phase == Resize::Phase::HandedOver;
  std::string fix = handedOver ? "none, if the migration succeeds" : "restart the VM";
  if (!resize.isOver()) fix = "wait: vmfit goes on by itself, or gives up and says why";
  if (const auto* remedy = std::ranges::find(kRemedies, reason, &Remedy::reason); remedy != kRemedies.end()) {
    const bool arrivesByItself =
        reason == "GuestDidNotAccept" || (reason == "GuestPaused" && resize.asked.guest > resize.from.guest);
    const bool triesAgain = resize.isOver() && !handedOver && !arrivesByItself && reason != "Misaligned";
    fix = fmt::format("{}{}", remedy->fix,
                      triesAgain ? "; then change the VM's annotation vmfit.io/retry to try again" : "");
  }
  const bool needsRoom = reason == "OverheadTooLarge";
  return Cause{
      .id = resize.isOver() ? "not-resized-in-place" : "resize-waiting",
      .trouble = Trouble::Resize,
      .time = resize.since,
      .over = handedOver && known.isRunning() && known.instance != nullptr && !known.instance->resizing,
      .message = fmt::format("the resize {} {}: {}", describeChange(resize), describeOutcome(resize.phase),
                             answer ? answer->message : resize.message),
      .moreMemory = needsRoom ? Help::Yes : Help::No,
      .moreMemoryBecause = needsRoom ? "as overhead" : "the VM's own limit is not the obstacle",
      .fix = std::move(fix),
      .source = fmt::format("InstanceRecord {}, reason {}", record->name, reason)};
}

}  // namespace vmfit::why
