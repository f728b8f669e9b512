#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/api/running.h"
#include "core/resize/hold.h"
#include "core/sizing/environment.h"

// The controller's part of a resize: what is observed, to the next single write. docs/resize.md has the
// protocol.
namespace vmfit::resize {

struct ResizeLimits {
  std::chrono::seconds kubelet{120};  ///< For a pod's resize, `Deferred` included.
  std::chrono::seconds agent{30};     ///< For the agent to ask the guest, and for the webhook to record.
  std::chrono::seconds guest{120};    ///< For the guest to take memory or give it back.
};

struct Observed {
  api::Instance vmi;
  std::optional<api::Machine> machine;
  std::vector<api::Launcher> pods;  ///< Those of the VMI that have not ended.
  std::optional<api::Record> record;
  /// Why the API server has just refused a `ResizePod`.
  std::optional<std::string> podRefusal;
  std::chrono::sys_seconds now;
  /// The webhook sees its namespace. Elsewhere a tenant can write any ledger, and no size can be recorded.
  bool served = true;

  /// The guest may have another size than its VMI says.
  bool isGuestInDoubt() const {
    return record && record->instanceUid == vmi.uid && record->resize.guestInDoubt;
  }
};

/// Until something changes, or the deadline comes.
struct Wait {
  bool busy = false;  ///< A resize is under way.
  std::optional<std::chrono::sys_seconds> deadline;
  std::string warning;
  bool shrinkUnmet = false;  ///< The VM asks for a smaller guest, which has been tried and has failed.
};

// Each write is to fail unless its object is still the one that was observed.
struct WriteRecord {
  api::Record record;
};
struct ResizePod {
  std::string name;
  api::Resources compute;
};
/// The VMI's annotations, among them the ledger, are to be these.
struct WriteLedger {
  api::Labels annotations;
};
struct ReleaseHold {};

using ResizeStep = std::variant<Wait, WriteRecord, ResizePod, WriteLedger, Commit, ReleaseHold>;

/// Fails only where sizes overflow.
Result<ResizeStep> nextResizeStep(const Observed& observed, const ResizeLimits& limits,
                                  const sizing::Environment& env);

/// "guest 4Gi to 8Gi, sockets 2 to 4".
std::string describeChange(const api::VmSize& from, const api::VmSize& to);
/// What was asked of an attempt. For one that only corrects the pod, that is said as overhead.
std::string describeChange(const api::Resize& resize);
/// One sentence on where a resize stands, for Events and for `vmfit resize`.
std::string describeProgress(const api::Resize& resize);

}  // namespace vmfit::resize
