#include "query/why/causes.h"

namespace vmfit::why {
namespace {

using api::Resize;
using Reason = api::ResizeReason;

/// Empty for the limits of resizing in place, for which there is only KubeVirt's own way.
std::string_view remedyFor(const Reason& reason) {
  switch (reason.code()) {
    case Reason::PodResizeRefused:
      return "make room for the larger pod in the namespace's quota and LimitRanges, or on a larger node";
    case Reason::Infeasible: return "migrate the VM; to a larger node, if it is room that the kubelet lacks";
    case Reason::Deferred: return "free room on its node, or migrate the VM";
    case Reason::PodResizeTimedOut:
    case Reason::CgroupTooSmall: return "see the kubelet's log on its node";
    case Reason::AgentSilent: return "see that vmfit's agent is ready on its node";
    case Reason::CgroupUnknown: return "see the log of vmfit's agent on its node";
    case Reason::LockLimitTooLow: return "give vmfit's agent CAP_SYS_RESOURCE on its node";
    case Reason::NodeLacksMemory: return "free memory on its node, or ask for a smaller step";
    case Reason::GuestDidNotAccept:
      return "install or load the virtio-mem driver in the guest; if it took a part, see QEMU's log";
    case Reason::GuestPaused: return "unpause the VM";
    case Reason::GuestUseUnknown: return "install or load the balloon driver in the guest";
    case Reason::GuestUsesMemory: return "free memory in the guest, or ask for a smaller step";
    case Reason::GuestKeptMemory:
      return "have the guest bring plugged memory online as movable, or restart the VM";
    case Reason::OverheadTooLarge: return "add overhead, or ask for a smaller step";
    case Reason::Misaligned: return "ask for the size that the message offers";
    case Reason::NotRecorded: return "see that vmfit's webhook and virt-controller are ready";
    default: return {};
  }
}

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
  const Reason& reason = answer ? answer->reason : resize.reason;
  if (reason.empty()) return std::nullopt;

  const bool handedOver = resize.phase == Resize::Phase::HandedOver;
  std::string fix = handedOver ? "none, if the migration succeeds" : "restart the VM";
  if (!resize.isOver()) fix = "wait: vmfit goes on by itself, or gives up and says why";
  if (const std::string_view remedy = remedyFor(reason); !remedy.empty()) {
    const bool arrivesByItself = reason == Reason::GuestDidNotAccept ||
                                 (reason == Reason::GuestPaused && resize.asked.guest > resize.from.guest);
    const bool triesAgain =
        resize.isOver() && !handedOver && !arrivesByItself && reason != Reason::Misaligned;
    fix = fmt::format("{}{}", remedy,
                      triesAgain ? "; then change the VM's annotation vmfit.io/retry to try again" : "");
  }
  return Cause{
      .id = resize.isOver() ? "not-resized-in-place" : "resize-waiting",
      .problem = Problem::Resize,
      .time = resize.since,
      .over = handedOver && known.isRunning() && known.vmi != nullptr && !known.isHotplugging(),
      .message = fmt::format("the resize {} {}: {}", describeChange(resize), describeOutcome(resize.phase),
                             answer ? answer->message : resize.message),
      .moreMemory = reason == Reason::OverheadTooLarge
                        ? MoreMemory{Helps::Yes, "as overhead"}
                        : MoreMemory{Helps::No, "the VM's own limit is not the obstacle"},
      .fix = std::move(fix),
      .source = fmt::format("InstanceRecord {}, reason {}", record->name, reason.name())};
}

}  // namespace vmfit::why
