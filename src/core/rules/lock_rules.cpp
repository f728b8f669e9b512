#include "core/base/bisect.h"
#include "core/rules/subject.h"
#include "core/sizing/harvester.h"
#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/kubevirt/hotplug.h"
#include "core/sizing/kubevirt/lock_limits.h"
#include "core/sizing/kubevirt/migratability.h"
#include "core/sizing/reservation.h"

namespace vmfit::rules {
namespace {

using api::kMemory;
using api::VmiSpec;
using sizing::LockRoute;
using sizing::VmSizing;

constexpr std::string_view kPinnedMemoryOvercommitted = "pinned-memory-overcommitted";
constexpr std::string_view kLockPadding = "lock-padding";

/// libvirt's error gives the byte count, so that is what people search for.
std::string inBytes(Bytes bytes) { return fmt::format("{} ({})", bytes.count(), bytes); }

/// What the scheduler reserves for the guest itself.
Bytes requestedForGuest(const VmSizing& sized) {
  const Bytes request = sized.compute().requests.getOrZero(kMemory).bytes();
  return sized.vmi.overcommitGuestOverhead ? request : request - sized.overhead;
}

bool isOvercommitted(const VmSizing& sized) {
  return !sized.vmi.memory.pageSize && requestedForGuest(sized) < sized.guest;
}

struct Overcommit {
  std::string cause;
  Fix fix;
};

Overcommit overcommitOf(const Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (const auto* type = sized.instancetype; type && type->overcommitPercent > 0) {
    const std::string& name = type->meta.ref.name;
    return {fmt::format("overcommitPercent {} of the instancetype {}", type->overcommitPercent, name),
            "choose an instancetype without overcommitPercent" +
                (name.starts_with("o1.") ? ", such as u1." + name.substr(3) : "")};
  }
  const Edit ownRequest = setTo("domain.resources.requests.memory", sized.guest);
  const Fix noOvercommit = Fix(Edit{Edit::Action::Set,
                                    "spec.configuration.developerConfiguration.memoryOvercommit",
                                    "100",
                                    {"KubeVirt"}})
                               .conceding(Concession::OtherPods);
  const bool clusterAlwaysShrinks =
      subject.env.traits().overcommit == sizing::OvercommitRule::ShrinksEveryRequest &&
      subject.env.kubevirt->memoryOvercommit > 100;
  if (sizing::harvesterDerivesRequest(subject.vm(), kMemory, subject.env))
    return {"Harvester's Setting overcommit-config", ownRequest};
  if (subject.vm().spec.resources.requests.contains(kMemory) && !clusterAlwaysShrinks)
    return {"domain.resources.requests.memory", ownRequest};
  return {fmt::format(
              fmt::runtime(subject.env.kubevirt->writtenBy ? "memoryOvercommitPercentage {} of HyperConverged"
                                                           : "memoryOvercommit {} of the KubeVirt object"),
              subject.env.kubevirt->memoryOvercommit),
          sized.instancetype || clusterAlwaysShrinks ? noOvercommit : ownRequest};
}

constexpr const char* kAgentForArchitecture =
    "run vmfit's node agent from an image for this VM's architecture";

bool imageLacksArchitecture(const Subject& subject) {
  return subject.env.vmfit && !subject.env.vmfit->runsOn(subject.sized->vmi.architecture);
}

bool agentCouldServe(const Subject& subject) {
  const VmSizing& sized = *subject.sized;
  return !sized.lock.granted || sized.ledger.setMemLock ||
         sizing::passthroughForbidsMigration(sized.vmi, subject.env);
}

Fix paddingFix(const Subject& subject, Bytes need) {
  const sizing::Environment& env = subject.env;
  Fix agent;
  if (agentCouldServe(subject))
    agent = imageLacksArchitecture(subject)
                ? kAgentForArchitecture
                : "let vmfit's node agent raise the limit, under an OverheadPolicy, with no RAM reserved";
  if (!env.traits().hasReservedOverhead)
    return Fix("upgrade KubeVirt to 1.8 or later, which has reservedOverhead").orElse(agent);

  const Bytes padding = sizing::paddingToLock(subject.sized->vmi, need, env).roundedUp(1_Mi);
  const Bytes added = subject.vm().spec.memory.addedBytes() + padding;
  std::vector<Edit> edits;
  if (!env.acceptsReservedOverhead()) edits.push_back(featureGateEdit(sizing::kReservedOverheadGate.name));
  edits.push_back({Edit::Action::Set, "domain.memory.reservedOverhead",
                   fmt::format("{{memLock: Required{}}}",
                               added.isZero() ? "" : fmt::format(", addedOverhead: {}", Quantity(added)))});
  return Fix(std::move(edits)).orElse(agent);
}

void reportMissingAtStart(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  const sizing::LockLimits& lock = sized.lock;
  std::string message = fmt::format(
      "the VM will not start: libvirt needs a lock limit of {}, for {} × the guest + 1Gi, and KubeVirt {} {}",
      inBytes(*lock.needed), lock.copies, subject.env.release.name,
      lock.granted ? "grants " + inBytes(lock.granted->bytes) : "sets none for this VM");
  const auto whole =
      subject.tryEdit([&](VmiSpec& spec) { spec.resources.requests.set(kMemory, sized.guest); });
  const bool byOvercommit = lock.granted && isOvercommitted(sized) &&
                            (whole ? whole->lock.route != LockRoute::Missing : lock.copies == 1);
  if (byOvercommit)
    message += fmt::format(", because {} lowers the request to {}", overcommitOf(subject).cause,
                           requestedForGuest(sized));
  subject.report(kMemlockTooLow, Severity::Error, Phase::Start, sized.vmi.lines.passthrough,
                 std::move(message),
                 byOvercommit ? overcommitOf(subject).fix : paddingFix(subject, *lock.needed));
}

Bytes grantedToQemu(const VmiSpec& vmi, const sizing::Environment& env, Bytes need) {
  const auto grant = sizing::kubevirtLockGrant(vmi, sizing::LockedProcess::Qemu, env);
  return grant && !grant->unlimited ? grant->bytes : need;
}

void reportMissingOnTarget(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  const bool predatesLedger = subject.vm().admitted && !sized.ledger.gatedTarget;
  const bool hasAgent = subject.env.vmfit && subject.env.vmfit->hasAgentOn(sized.vmi.architecture);
  const char* byAgent = imageLacksArchitecture(subject) ? kAgentForArchitecture
                        : !predatesLedger               ? "enable vmfit's node agent"
                        : hasAgent ? "restart the VM, so that vmfit's node agent takes it on"
                                   : "enable vmfit's node agent and restart the VM";
  subject.report(
      kMemlockTooLow, Severity::Warning, Phase::Migration, sized.vmi.lines.passthrough,
      fmt::format("the VM cannot migrate: on the target libvirt needs a lock limit of {} as the domain "
                  "arrives, and KubeVirt {} sets none until afterwards",
                  inBytes(*sized.lock.needed), subject.env.release.name),
      Fix("upgrade KubeVirt to 1.9 or later").orElse(byAgent));
}

/// On the target, QEMU gets its limit from another formula than libvirt got at the start.
void checkAfterMigration(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  const Bytes granted = grantedToQemu(sized.vmi, subject.env, *sized.lock.needed);
  if (granted >= *sized.lock.needed) return;
  subject.report(
      kMemlockTooLow, Severity::Warning, Phase::Migration, sized.vmi.lines.passthrough,
      fmt::format("after a migration its interfaces are not attached again: libvirt needs a lock limit of "
                  "{}, and KubeVirt {} grants QEMU {}",
                  inBytes(*sized.lock.needed), subject.env.release.name, inBytes(granted)),
      (sized.instancetype ? Fix() : setTo("domain.resources.requests.memory", sized.guest))
          .orElse("upgrade KubeVirt to 1.8 or later"));
}

void checkAfterHotplug(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (!sized.lock.neededAfterHotplug || sized.vmi.memory.maxGuest->bytes() <= sized.guest) return;
  if (sizing::vdpaObstacle(sized.vmi)) return;  // no lock limit would let it grow
  const Bytes need = *sized.lock.neededAfterHotplug;
  const auto grantedAt = [&](Bytes guest) {
    return grantedToQemu(sizing::afterMemoryHotplug(sized, guest).spec, subject.env, need);
  };

  // The grant never falls as the guest grows, so look for the largest whole-Gi size that fails.
  const Bytes maxGuest = sized.vmi.memory.maxGuest->bytes();
  Bytes failing = std::min(sized.guest.roundedDown(1_Gi) + 1_Gi, maxGuest);
  if (grantedAt(failing) >= need) return;
  const auto fails = [&](std::int64_t gibibytes) { return grantedAt(1_Gi * gibibytes) < need; };
  failing = std::max(failing, 1_Gi * bisect<std::int64_t>(failing / 1_Gi, maxGuest / 1_Gi + 1, 1, fails));
  const bool ignoresMaxGuest = subject.env.traits().qemuLockBase == sizing::LockBase::Request;
  subject.report(
      kMemlockTooLow, Severity::Warning, Phase::Hotplug,
      sized.vmi.lines.maxGuest != 0 ? sized.vmi.lines.maxGuest : sized.vmi.lines.passthrough,
      fmt::format("growing to {} or less fails or loses an interface: once memory is plugged libvirt needs a "
                  "lock limit of {}, for {} × maxGuest + 1Gi, and KubeVirt {} then grants {}",
                  failing, inBytes(need), sized.lock.copies, subject.env.release.name,
                  inBytes(grantedAt(failing))),
      ignoresMaxGuest && sized.lock.copies == 1
          ? "upgrade KubeVirt to 1.6.4 or later, which counts maxGuest; until then restart the VM to change "
            "its memory"
          : Fix("restart the VM to change its memory").orElse(paddingFix(subject, need)));
}

/// The VM needs a lock limit, and gets one that is enough on paper.
bool startsLocked(const VmSizing& sized) {
  return sized.lock.route != LockRoute::NotNeeded && sized.lock.route != LockRoute::Missing;
}

void checkHookSidecars(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  const std::int64_t vfio = sized.vmi.vfioDevices();
  if (vfio > 1 && sized.lock.copies < vfio && sizing::hookSidecarCount(sized.vmi).value_or(0) > 0) {
    subject.report(
        kMemlockTooLow, Severity::Warning, Phase::Start, sized.vmi.lines.passthrough,
        fmt::format(
            "uncertain: a hook sidecar can change the domain unseen. If it adds a virtual IOMMU, each of the "
            "{} VFIO devices pins the guest, {} in all, and libvirt may still set QEMU's lock limit to {}",
            vfio, sized.guest * vfio, *sized.lock.needed),
        "have the hook add the IOMMU as an <iommu> device, not as QEMU arguments; if it adds none, silence "
        "this rule for the VM");
  }
}

void checkMemlock(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (sized.lock.route == LockRoute::Missing) reportMissingAtStart(subject);
  if (!startsLocked(sized)) return;
  checkHookSidecars(subject);
  if (sized.migrationObstacle) return;
  sized.lock.missingOnTarget ? reportMissingOnTarget(subject) : checkAfterMigration(subject);
  checkAfterHotplug(subject);
}

void checkPinnedMemory(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (!startsLocked(sized) || !isOvercommitted(sized)) return;
  const Overcommit overcommit = overcommitOf(subject);
  subject
      .report(kPinnedMemoryOvercommitted, Severity::Warning, Phase::Start, sized.vmi.lines.passthrough,
              fmt::format("its devices pin all {} of the guest, but {} lowers the request to {}: the "
                          "node can run out of memory",
                          sized.guest, overcommit.cause, requestedForGuest(sized)),
              overcommit.fix)
      .effect = Effect::RisksOomKill;
}

void checkPadding(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (sized.lock.route != LockRoute::Padding) return;
  const char* byAgent = imageLacksArchitecture(subject)
                            ? kAgentForArchitecture
                            : "enable vmfit's node agent, which raises the limit without reserving RAM";
  subject
      .report(
          kLockPadding, Severity::Warning, Phase::Start, sized.vmi.lines.passthrough,
          fmt::format("{} of RAM is reserved and never used, only so that KubeVirt grants a lock limit of {}",
                      sizing::shareNamed(sized.ledger, sizing::kLockPaddingShare), *sized.lock.needed),
          agentCouldServe(subject) ? byAgent
                                   : "KubeVirt sets this VM's limit itself, because of memLock or a VFIO "
                                     "device; without those the node agent can")
      .effect = Effect::WastesMemory;
}

}  // namespace

std::vector<Rule> lockRules() {
  return {
      {.id = kPinnedMemoryOvercommitted,
       .summary = "A device pins more than the pod requests",
       .checkVm = checkPinnedMemory},
      {.id = kLockPadding, .summary = "RAM is reserved only to obtain a lock limit", .checkVm = checkPadding},
      {.id = kMemlockTooLow,
       .summary = "The memory lock limit is below what libvirt demands",
       .checkVm = checkMemlock},
  };
}

}  // namespace vmfit::rules
