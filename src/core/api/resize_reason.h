#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace vmfit::api {

/// Why a resize does not go as asked, in the one word that records, metrics and JSON show.
class ResizeReason {
 public:
  // clang-format off
  enum Code : std::uint8_t {
    None,
    Unknown,  ///< To this version of vmfit.
    // No running domain can do it.
    AboveMaxGuest, AboveMaxSockets, Arm64, BelowBootSize, FewerSockets, Misaligned, NoMaxGuest, Vdpa,
    // It cannot be done in place, or that is switched off.
    DedicatedCpus, Hugepages, NotEnabled, ShrinkNotEnabled, UntestedRelease, VfioMemory,
    // The API server would refuse the pod, or has.
    InvalidPod, LimitRange, LimitRangeDefault, LimitTooLow, PodResizeRefused, QosChange, Quota,
    // The kubelet does not resize the pod.
    Deferred, Infeasible, PodResizeTimedOut, PodResizeUnsupported,
    // The agent cannot carry out its order.
    AgentSilent, CgroupTooSmall, CgroupUnknown, DomainNotRunning, LauncherRefused, LauncherUnreachable,
    LockLimitTooLow, NodeLacksMemory, OutOfRange, WrongDomain,
    // The guest does not follow, or a shrink is not safe.
    GuestDidNotAccept, GuestKeptMemory, GuestPaused, GuestUsesMemory, GuestUseUnknown, OverheadTooLarge,
    UseUnknown,
    // Something came in between.
    Migrated, NotHeld, NotRecorded, NotServed, Stopped,
    // Only in a forecast, before the VM is edited.
    Busy, HasInstancetype, NoInstancetype, NoVirtualMachine, OtherShape, OvercommittedTarget,
    OverheadRefused, OwnResources, Refused, RestartRequired, WouldNotStart,
    // Hazards of an edit, which take --force.
    Eviction, UncheckedShrink,
  };
  // clang-format on

  ResizeReason(Code code = None) : code_(code) {}
  /// A name that a later version has stored is `Unknown`, and stays as it is in all that is written or shown.
  static ResizeReason named(std::string_view name);

  Code code() const { return code_; }
  bool empty() const { return code_ == None; }
  /// Empty for `None`.
  std::string name() const;

  bool operator==(const ResizeReason&) const = default;

 private:
  Code code_;
  std::string unknownName_;
};

}  // namespace vmfit::api
