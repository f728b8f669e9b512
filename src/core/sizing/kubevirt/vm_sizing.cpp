#include "core/sizing/kubevirt/vm_sizing.h"

#include <algorithm>

#include "core/api/rescue.h"
#include "core/sizing/distribution.h"
#include "core/sizing/harvester.h"
#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/kubevirt/hotplug.h"
#include "core/sizing/kubevirt/instancetypes.h"
#include "core/sizing/kubevirt/lock_limits.h"
#include "core/sizing/kubevirt/machine.h"
#include "core/sizing/kubevirt/overhead.h"
#include "core/sizing/kubevirt/references.h"
#include "core/sizing/kubevirt/rollout.h"
#include "core/sizing/kubevirt/validation.h"
#include "core/sizing/pod_admission.h"
#include "core/sizing/reservation.h"

namespace vmfit::sizing {
namespace {

using api::kMemory;
using api::VmiSpec;

template <typename T>
void append(std::vector<T>& to, std::vector<T> more) {
  to.insert(to.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

std::string guestCause(const VmiSpec& written, const api::Instancetype* instancetype) {
  if (instancetype) return "instancetype " + instancetype->meta.ref.name;
  if (written.memory.guest) return "memory.guest";
  if (!written.resources.requests.getOrZero(kMemory).isZero()) return "resources.requests.memory";
  return written.resources.limits.contains(kMemory) ? "resources.limits.memory" : "memory.hugepages.pageSize";
}

/// From the manifest to the VMI that virt-api admits.
Refusals expand(const api::Vm& vm, const References& references, const Environment& env, VmiSpec& vmi) {
  if (!references.unresolved.empty()) return references.unresolved;
  const Traits& traits = env.traits();
  if (const auto* type = references.instancetype) {
    auto conflicts = instancetypeConflicts(vmi, *type, references.preference, traits);
    if (!conflicts.empty()) return conflicts;
    applyInstancetype(vmi, *type, references.preference, traits);
  }
  if (references.preference) applyPreference(vmi, *references.preference, traits);
  applyVmiDefaults(vmi, env);
  if (vm.admitted && vmi.memory.guest) return {};

  addHotplugRoom(vmi, env);
  Refusals refusals = validateVmi(vmi, env);
  if (references.preference) {
    append(refusals,
           unmetRequirements(vmi, *references.preference, references.instancetype != nullptr, traits));
  }
  return refusals;
}

std::string shareCause(std::string_view share) {
  if (share == kLockPaddingShare) return "unused RAM that buys the lock limit";
  if (share == api::kGuestShare) return "room for memory that the guest is about to get, or to give back";
  if (share.starts_with(api::kRescueShare)) return "rescues from the OOM killer";
  const auto name = share.substr(share.find('/') + 1);
  return share.starts_with("policy/") ? fmt::format("OverheadPolicy {}", name)
                                      : fmt::format("annotation {}{}", api::kOverheadAnnotationPrefix, name);
}

/// Gives each of the ledger's shares a term of its own.
void nameShares(std::vector<Term>& terms, const api::Ledger& ledger) {
  for (const auto& share : ledger.growth)
    terms.push_back({"growth/" + share.name, share.bytes, shareCause(share.name) + ", since the VM started"});
  if (ledger.shares.empty()) return;
  auto at = terms.end();
  if (!ledger.onPod) {
    at = std::ranges::find(terms, kAddedOverheadTerm, &Term::name);
    if (at == terms.end() || at->bytes < ledger.total) return;
    at->bytes -= ledger.total - ledger.base;
    at = at->bytes.isZero() ? terms.erase(at) : std::next(at);
  }
  for (const auto& share : ledger.shares)
    at = std::next(terms.insert(at, {share.name, share.bytes, shareCause(share.name)}));
}

LockRoute routeOf(const LockLimits& lock, const api::Ledger& ledger) {
  if (!lock.needed) return LockRoute::NotNeeded;
  if (!lock.granted || !lock.granted->covers(*lock.needed))
    return ledger.gated ? LockRoute::Agent : LockRoute::Missing;
  return shareNamed(ledger, kLockPaddingShare).isZero() ? LockRoute::KubeVirt : LockRoute::Padding;
}

void sizeLock(VmSizing& sizing, const api::Vm& vm, const Policies& policies, const Environment& env) {
  const VmiSpec& vmi = sizing.vmi;
  LockingDomain domain = lockingDomainOf(vmi, policies, env);
  if (undeclaredVdpaInterfaces(vmi, policies) > 0) {
    sizing.assumptions.emplace_back(
        "a binding plugin with \"vdpa\" in its name locks the guest once for each interface");
  }
  LockLimits& lock = sizing.lock;
  lock.granted = kubevirtLockGrant(vmi, LockedProcess::Libvirt, env);
  lock.copies = lockedCopies(domain);
  if (lock.copies == 0) return;

  lock.needed = libvirtLockDemand(domain)->bytes;
  if (vmi.memory.maxGuest) {
    // The first hotplug attaches one device that spans all the room up to maxGuest.
    domain.memory = std::max(vmi.memory.maxGuest->bytes(), domain.memory);
    lock.neededAfterHotplug = libvirtLockDemand(domain)->bytes;
    if (vm.guestAtBoot && *vm.guestAtBoot < sizing.guest) lock.needed = lock.neededAfterHotplug;
  }
  lock.route = routeOf(lock, sizing.ledger);
  lock.missingOnTarget = locksTooEarlyOnTarget(vmi, policies, env) &&
                         !isGated(sizing.ledger, LauncherRole::MigrationTarget, vmi.architecture, env);
  if (lock.route == LockRoute::Agent) lock.ramSaved = paddingToLock(vmi, *lock.needed, env);
}

void noteWhatIsNotModelled(VmSizing& sizing, const Environment& env) {
  const VmiSpec& vmi = sizing.vmi;
  const auto note = [&](bool applies, const char* text) {
    if (applies) sizing.assumptions.emplace_back(text);
  };
  note(std::ranges::any_of(vmi.passthrough, [](const auto& device) { return device.resource.empty(); }),
       "a device claimed through DRA is a VFIO device");
  note(vmi.encryption == api::Encryption::Tdx, "TDX needs no more memory than KubeVirt reserves for any VM");
  note(!env.knowsKubeVirt() && vmi.count(api::Interface::Binding::Plugin) > 0,
       "binding plugins have no sidecar and no overhead; the KubeVirt object would tell");
  if (sizing.lock.granted && !env.traits().lockUsesVmiArchitecture &&
      (vmi.architecture == "arm64") != (env.kubevirt->defaultArchitecture == "arm64")) {
    sizing.assumptions.push_back(fmt::format(
        "the lock limit is that of a virt-handler on {}, the cluster's default; one on {} grants 128Mi {}",
        env.kubevirt->defaultArchitecture, vmi.architecture, vmi.architecture == "arm64" ? "more" : "less"));
  }
  note(!env.vmfit && !sizing.ledger.empty(),
       "vmfit's webhook is installed, since there are overhead annotations");
}

api::PodSpec renderLauncher(const VmiSpec& vmi, api::Container compute, LauncherRole role,
                            const Environment& env) {
  return {.containers = launcherContainers(vmi, std::move(compute), role, env),
          .runtimeClass = env.kubevirt->defaultRuntimeClass,
          .priorityClass = vmi.priorityClass,
          .guest = {{vmi.memory.guestBytes(), vmi.cpu.vcpus()}},
          .hasCrossNamespaceAffinity = vmi.scheduling && vmi.scheduling->namesNamespaces};
}

VmSizing size(const api::Vm& vm, std::string_view ns, const Environment& env) {
  References references = resolveReferences(vm, ns, env);
  VmSizing sizing{.assumptions = std::move(references.assumptions),
                  .vmi = vm.spec,
                  .instancetype = references.instancetype};
  sizing.refusals = admitToHarvester(vm, ns, env, sizing.vmi);
  if (!sizing.refused()) sizing.refusals = expand(vm, references, env, sizing.vmi);
  if (sizing.refused()) return sizing;

  // A VMI that exists keeps what it was given, whatever the policies say now.
  const Policies policies = policiesFor(sizing.vmi, ns, env);
  if (vm.admitted) {
    sizing.ledger = api::ledgerOf(sizing.vmi.annotations).value_or(api::Ledger());
  } else if (env.webhookSkips(ns)) {
    sizing.assumptions.push_back(
        fmt::format("vmfit adds nothing in {}, which its webhook.namespaceSelector leaves out", ns));
  } else {
    Reservation reservation = reserveOverhead(sizing.vmi, policies, env);
    sizing.ledger = std::move(reservation.ledger);
    if (reservation.refusal) sizing.refusals.push_back(*reservation.refusal);
    if (sizing.refused()) return sizing;
  }

  sizing.guest = sizing.vmi.memory.guest->bytes();
  sizing.guestBecause = harvesterDerivesSizes(vm, env) && harvesterDerivesGuest(vm, env)
                            ? harvesterGuestCause(vm, env)
                            : guestCause(vm.spec, references.instancetype);
  sizing.terms = launcherOverhead(sizing.vmi, env);
  Compute compute = computeContainer(sizing.vmi, sumOf(sizing.terms), ns, env);
  sizing.memoryCauses = compute.causes;
  sizing.pod = renderLauncher(sizing.vmi, std::move(compute.container), LauncherRole::FirstStart, env);
  append(sizing.assumptions, admitPod(sizing.pod, sizing.ledger, ns, env));
  nameShares(sizing.terms, sizing.ledger);
  sizing.overhead = sumOf(sizing.terms);
  sizeLock(sizing, vm, policies, env);
  sizing.tscFrequency = tscFrequencyOf(sizing.vmi, vm.status, env);
  sizing.migrationObstacle = migrationObstacleOf(vm, sizing.vmi, ns, env);
  noteWhatIsNotModelled(sizing, env);
  return sizing;
}

}  // namespace

Result<VmSizing> sizeVm(const api::Vm& vm, std::string_view ns, const Environment& env) {
  return checked([&] { return size(vm, ns, env); });
}

api::PodSpec migrationTargetOf(const VmSizing& sizing, std::string_view ns, const Environment& env) {
  Compute compute = computeContainer(sizing.vmi, sumOf(launcherOverhead(sizing.vmi, env)), ns, env);
  auto pod = renderLauncher(sizing.vmi, std::move(compute.container), LauncherRole::MigrationTarget, env);
  api::Ledger ledger = sizing.ledger;
  ledger.gated = isGated(ledger, LauncherRole::MigrationTarget, sizing.vmi.architecture, env);
  admitPod(pod, ledger, ns, env);
  return pod;
}

api::Vm afterMemoryHotplug(const VmSizing& sizing, Bytes guest) {
  api::Vm vm{.spec = sizing.vmi, .guestAtBoot = sizing.guest, .bare = true, .admitted = true};
  if (!sizing.ledger.empty()) vm.spec.annotations.set(api::kLedgerAnnotation, toJson(sizing.ledger));
  hotplugMemory(vm.spec, guest);
  return vm;
}

std::optional<Obstacle> growthObstacle(const VmSizing& sizing, const Environment& env) {
  const VmiSpec& vmi = sizing.vmi;
  if (!updatesLive(env)) return liveUpdateObstacle(env);
  if (auto obstacle =
          memoryHotplugObstacle(vmi, vmi.memory.maxGuest.value_or(defaultMaxGuest(vmi, env)), env.traits()))
    return obstacle;
  if (auto obstacle = vdpaObstacle(vmi)) return obstacle;
  if (sizing.migrationObstacle) {
    return Obstacle{
        fmt::format("KubeVirt's own hotplug takes a migration, and {}", sizing.migrationObstacle->cause),
        "restart the VM to change its memory, unless vmfit resize --dry-run finds a way in place"};
  }
  if (env.knowsKubeVirt() && !env.kubevirt->updatesByMigration) {
    return Obstacle{
        "nothing starts the migration that hotplug takes",
        "add LiveMigrate to " + placeOfSetting("spec.workloadUpdateStrategy.workloadUpdateMethods", env)};
  }
  return std::nullopt;
}

}  // namespace vmfit::sizing
