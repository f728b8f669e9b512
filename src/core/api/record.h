#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/api/enum_names.h"
#include "core/api/resize_reason.h"
#include "core/api/resources.h"
#include "core/manifest/json.h"

namespace vmfit::api {

/// On an InstanceRecord with an order: the node whose agent is to carry it out.
inline constexpr std::string_view kRecordNodeLabel = "vmfit.io/node";

/// All that can change while a VM runs.
struct VmSize {
  Bytes guest;
  std::int64_t sockets = 0;
  Bytes overheadGrowth;  ///< The sum of the ledger's `growth`.

  bool operator==(const VmSize&) const = default;
};

/// What the agent is to make of a guest. Sizes are absolute, so carrying it out twice changes nothing.
struct Order {
  std::int64_t serial = 0;
  std::string node;
  std::optional<Bytes> guest;  ///< Unset leaves the memory alone.
  std::int64_t sockets = 1;
  std::int64_t cores = 1;
  std::int64_t threads = 1;
  /// What the cgroup of `compute` must allow before memory is added. Unset for a container with no limit.
  std::optional<Bytes> memoryLimit;
  /// The guest is to lose none of what it has. Only the agent knows that, after a growth that was not
  /// recorded.
  bool keepsMemory = false;

  std::int64_t vcpus() const { return checkedMultiply(checkedMultiply(sockets, cores), threads); }
  bool operator==(const Order&) const = default;
};

/// The agent's answer to an order.
struct OrderResult {
  enum class State : std::uint8_t {
    Blocked,  ///< Nothing was asked of the guest, for a reason that may pass.
    Asked,    ///< The guest has been asked, and is not there yet.
    Done,
    Refused,
  };

  std::int64_t serial = 0;
  State state = State::Blocked;
  ResizeReason reason;
  std::string message;
  std::optional<Bytes> guest;  ///< What the live domain has.
  std::optional<std::int64_t> vcpus;
  std::optional<Bytes> overhead;  ///< What `compute` uses beside the guest, measured when it is done.

  bool operator==(const OrderResult&) const = default;
};

/// The latest attempt to resize a VM.
struct Resize {
  enum class Phase : std::uint8_t {
    GrowingPod,
    ChangingGuest,
    ShrinkingPod,
    Recording,
    Paused,  ///< While the VM migrates.
    // Those that end it:
    Resized,
    HandedOver,  ///< To KubeVirt's migration.
    NeedsRestart,
    Failed,
  };

  Phase phase = Phase::GrowingPod;
  ResizeReason reason;  ///< Why it is not going as asked; empty while it is.
  std::string message;
  std::chrono::sys_seconds since;  ///< When this phase began.
  VmSize from;
  VmSize asked;
  VmSize to;            ///< What was asked, unless the former memory is being restored.
  std::string request;  ///< Tells a repeated request from the one that was answered.
  Resources podBefore;  ///< Of `compute`, to go back to.
  Resources podAfter;
  /// The guest may have been told to change its memory, and has not been seen to settle.
  bool guestInDoubt = false;

  bool isOver() const { return phase >= Phase::Resized; }
  bool operator==(const Resize&) const = default;
};

/// The launcher pod that a record is about.
struct RecordedPod {
  std::string name;
  std::string uid;
  /// What `compute` had beyond the engine's figures when vmfit first resized it. It keeps that.
  Resources surplus;
  Bytes overheadGrowth;  ///< The part of the ledger's growth that it has been given.

  bool operator==(const RecordedPod&) const = default;
};

/// A vmfit.io InstanceRecord, named after its VMI. The controller writes its spec, and the agent its status.
struct Record {
  std::string ns;
  std::string name;
  std::string version;  ///< Its resourceVersion; empty for one that is still to be created.
  std::string instanceUid;
  RecordedPod pod;
  Resize resize;
  std::int64_t lastSerial = 0;  ///< Serials go on rising when an order is withdrawn.
  std::optional<Order> order;   ///< In ChangingGuest, and for more memory from late in GrowingPod.
  std::optional<OrderResult> result;

  /// The kubelet has yet to report the pod's size for this order.
  bool hasEarlyOrder() const { return order && resize.phase == Resize::Phase::GrowingPod; }
  /// The result, if it answers the present order.
  const OrderResult* answer() const {
    return order && result && result->serial == order->serial ? &*result : nullptr;
  }
  bool operator==(const Record&) const = default;
};

Record readRecord(const Field& object);
/// The whole object, for a create or an update of either part.
std::string toJson(const Record& record);

}  // namespace vmfit::api
