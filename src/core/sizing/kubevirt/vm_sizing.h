#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/ledger.h"
#include "core/api/workload.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubevirt/compute.h"
#include "core/sizing/kubevirt/defaults.h"
#include "core/sizing/kubevirt/migratability.h"
#include "core/sizing/kubevirt/refusal.h"
#include "core/sizing/memlock.h"
#include "core/sizing/term.h"

namespace vmfit::sizing {

/// Who gives libvirt the lock limit that it needs at start.
enum class LockRoute : std::uint8_t {
  NotNeeded,
  KubeVirt,  ///< virt-handler grants enough, perhaps at the webhook's request.
  Padding,   ///< It grants enough because the webhook added overhead that nothing uses.
  Agent,     ///< The node agent raises it behind a start gate; virt-handler leaves this VM's limit alone.
  Missing,   ///< Nobody does, and the VM will not start.
};

struct LockLimits {
  LockRoute route = LockRoute::NotNeeded;
  std::optional<LockLimit> granted;  ///< By virt-handler, to libvirt, before the start.
  std::optional<Bytes> needed;
  std::optional<Bytes> neededAfterHotplug;
  std::int64_t copies = 0;       ///< Of the guest, in what is needed.
  Bytes ramSaved;                ///< The padding that the agent makes unnecessary.
  bool missingOnTarget = false;  ///< Nobody raises libvirt's limit on a migration target in time.
};

/// The three sizes of one VM. With refusals, nothing but those and the assumptions is set.
struct VmSizing {
  Refusals refusals;
  std::vector<std::string> assumptions;  ///< Beyond those of the Environment.

  api::VmiSpec vmi;  ///< As the cluster stores it: instancetype, defaults and webhooks applied.
  const api::Instancetype* instancetype = nullptr;
  Bytes guest;
  std::string guestBecause;
  std::vector<Term> terms;
  Bytes overhead;
  MemoryCauses memoryCauses;
  api::Ledger ledger;
  LockLimits lock;
  api::PodSpec pod;  ///< The launcher, as the API server stores it.
  std::int64_t tscFrequency = 0;
  std::optional<MigrationObstacle> migrationObstacle;

  bool refused() const { return !refusals.empty(); }
  const api::Resources& compute() const { return pod.find(api::kComputeContainer)->resources; }
};

/// Fails only where sizes overflow.
Result<VmSizing> sizeVm(const api::Vm& vm, std::string_view ns, const Environment& env);

/// The second launcher that exists while the VM migrates.
api::PodSpec migrationTargetOf(const VmSizing& sizing, std::string_view ns, const Environment& env);

/// The running VMI after KubeVirt has hotplugged its memory to `guest`.
api::Vm afterMemoryHotplug(const VmSizing& sizing, Bytes guest);

/// What keeps KubeVirt from adding memory to this VMI while it runs, in this cluster.
std::optional<Obstacle> growthObstacle(const VmSizing& sizing, const Environment& env);

}  // namespace vmfit::sizing
