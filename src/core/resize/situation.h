#pragma once

#include "core/resize/obstacle.h"
#include "core/resize/planner.h"

// What the two halves of the planner share.
namespace vmfit::resize {

/// A VMI that runs in one pod.
struct Situation {
  const Observed& observed;
  const api::Instance& vmi;
  const api::Launcher& pod;
  const ResizeLimits& limits;
  const sizing::Environment& env;

  /// KubeVirt has a new size to give, and nothing keeps it from migrating the VM for that.
  bool isKubeVirts() const { return vmi.pending() && !isOurs(vmi.hold) && !needsNoHold(vmi, env); }
};

inline Obstacle migratedMidway() { return {Reason::Migrated, "the VM was migrated in the middle"}; }

/// The pod that runs the VM, unless it is on its way to another or out.
const api::Launcher* onlyPodOf(const Observed& observed);

/// Starts an attempt if one is due, and else tidies up after the last.
ResizeStep startResize(const Situation& at);
/// For an attempt that is under way in this pod.
ResizeStep advanceResize(const Situation& at, api::Record record);

/// Moves the attempt on to a phase, which the agent has a part in only while the guest changes.
WriteRecord enterPhase(api::Record record, api::Resize::Phase phase, std::chrono::sys_seconds now);
/// Ends the attempt, and leaves the new size to a migration if one will come, and else to a restart.
WriteRecord giveUp(const Situation& at, api::Record record, Obstacle cause);

}  // namespace vmfit::resize
