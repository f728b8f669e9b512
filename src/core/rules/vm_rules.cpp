#include "core/rules/vm_rules.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/rules/memory_rules.h"
#include "core/rules/pod_rules.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/pod_admission.h"

namespace vmfit::rules {
namespace {

using sizing::Refusal;
using sizing::VmSizing;

/// What the VM would get once the fields that conflict with its instancetype are gone.
std::string outlookWithoutResources(const Subject& subject) {
  if (!subject.vm().instancetype || subject.vm().spec.resources.limits.empty()) return {};
  const auto result = subject.tryEdit([](api::VmiSpec& spec) { spec.resources = {}; });
  if (!result) return {};
  std::vector<std::string> limits;
  for (const auto resource : {api::kCpu, api::kMemory}) {
    if (!sizing::quotaCountsLimits(resource, subject.ns(), subject.env)) continue;
    limits.push_back(fmt::format(
        "{} {}", resource, api::describeAmount(resource, result->compute().limits.getOrZero(resource))));
  }
  if (limits.empty()) return {};
  return fmt::format(
      "; under this namespace's quota KubeVirt then sets the limits itself ({}, for a memory request of {})",
      joined(limits), result->compute().requests.getOrZero(api::kMemory).bytes());
}

void reportRefusals(Subject& subject) {
  for (const Refusal& refusal : subject.sized->refusals) {
    const bool invalid = refusal.kind == Refusal::Kind::Invalid;
    subject.report(invalid ? Rule::VmRefused : Rule::UnresolvedReference,
                   refusal.kind == Refusal::Kind::Unknowable ? Severity::Warning : Severity::Error,
                   Phase::Start, refusal.line, refusal.message,
                   refusal.fix + (invalid ? outlookWithoutResources(subject) : ""));
  }
}

/// virt-api tests a written `maxGuest` on a VirtualMachine, and not on a VMI.
bool reportUnusableMaxGuest(Subject& subject) {
  const api::VmiSpec& vmi = subject.sized->vmi;
  if (subject.vm().bare || !subject.env.kubevirt->liveUpdate || !vmi.memory.maxGuest) return false;
  const auto obstacle = sizing::memoryHotplugObstacle(vmi, *vmi.memory.maxGuest);
  if (!obstacle) return false;
  if (const Bytes guest = subject.sized->guest; guest > vmi.memory.maxGuest->bytes()) {
    subject.report(Rule::VmRefused, Severity::Error, Phase::Start, vmi.lines.maxGuest,
                   fmt::format("the guest of {} is above the maxGuest of {}", guest, *vmi.memory.maxGuest),
                   fmt::format("raise maxGuest to at least {}, or remove it", Quantity(guest)));
    return true;
  }
  subject.report(Rule::VmRefused, Severity::Error, Phase::Start, vmi.lines.maxGuest,
                 "KubeVirt refuses maxGuest on a VM whose memory it cannot hotplug: " + obstacle->cause,
                 "remove maxGuest");
  return true;
}

/// Runs some checks, and tells whether they all passed.
template <typename Checks>
bool passes(Subject& subject, const Checks& checks) {
  const std::size_t before = subject.findings.size();
  checks();
  return subject.findings.size() == before;
}

bool isConstrained(const Subject& subject) {
  return !subject.neighbours().limitRanges.empty() || !subject.neighbours().quotas.empty() ||
         !subject.env.context->nodes().empty();
}

void checkMigration(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (!isConstrained(subject) || !sizing::migrationObstacle(sized.vmi, subject.env).empty()) return;
  // A VM that must migrate to be evicted blocks the drain of its node.
  const bool mustMigrate = sized.vmi.migratesOnEviction.value_or(subject.env.kubevirt->migratesOnEviction);
  const api::PodSpec target = sizing::migrationTargetOf(sized, subject.ns(), subject.env);
  const RequiredPod required{target, Phase::Migration, mustMigrate ? Severity::Error : Severity::Warning,
                             "the second pod of a migration", sized.vmi.lines.memory};
  if (!subject.workload.stopped) checkQuotaRoom(subject, required);
  checkNodes(subject, required);
}

void checkGrowthTo(Subject& subject, Bytes maxGuest) {
  const int line = subject.sized->vmi.lines.maxGuest;
  const auto grown =
      sizing::sizeVm(sizing::afterMemoryHotplug(*subject.sized, maxGuest), subject.ns(), subject.env);
  if (!grown || grown->refused()) return;
  const api::PodSpec target = sizing::migrationTargetOf(*grown, subject.ns(), subject.env);
  const auto& [requests, limits] = grown->vmi.resources;
  if (limits.contains(api::kMemory) && requests.getOrZero(api::kMemory) > limits.get(api::kMemory)) {
    subject.report(
        Rule::HotplugUnavailable, Severity::Warning, Phase::Hotplug, line,
        fmt::format("on growing to {} KubeVirt raises the memory request to {} and leaves the limit at {}, "
                    "so the new pod is invalid",
                    maxGuest, requests.getOrZero(api::kMemory), limits.getOrZero(api::kMemory)),
        fmt::format("set domain.resources.requests.memory to the guest's {}, or remove the limit",
                    Quantity(subject.sized->guest)));
    return;
  }
  const RequiredPod required{target, Phase::Hotplug, Severity::Warning,
                             fmt::format("the pod that grows it to its maxGuest of {}", maxGuest), line};
  checkAdmission(subject, required);
  if (!subject.workload.stopped) checkQuotaRoom(subject, required);
  checkNodes(subject, required);
}

/// A warning where the owner asked for room to grow, and a note where only the cluster is set up for it.
void checkMemoryHotplug(Subject& subject, bool canMigrate) {
  const VmSizing& sized = *subject.sized;
  const bool written =
      subject.vm().spec.memory.maxGuest || (sized.instancetype != nullptr && sized.instancetype->maxGuest);
  const bool asked = written && !subject.vm().admitted && sized.vmi.memory.maxGuest->bytes() != sized.guest;
  const bool offered =
      subject.env.kubevirt->liveUpdate && subject.env.kubevirt->updatesByMigration && !subject.vm().bare;
  if (!asked && !offered) return;

  if (const auto obstacle = sizing::growthObstacle(sized.vmi, subject.env)) {
    subject.report(Rule::HotplugUnavailable, asked ? Severity::Warning : Severity::Note, Phase::Hotplug,
                   asked ? sized.vmi.lines.maxGuest : sized.vmi.lines.memory,
                   "memory cannot be added while the VM runs: " + obstacle->cause, obstacle->fix);
  } else if (asked && canMigrate) {
    checkGrowthTo(subject, sized.vmi.memory.maxGuest->bytes());
  }
}

void checkVolumeHotplug(Subject& subject, bool starts) {
  const api::VmiSpec& vmi = subject.sized->vmi;
  const bool used = std::ranges::any_of(vmi.volumes, &api::Volume::hotpluggable);
  const bool permitted = subject.env.permits({"HotplugVolumes"}) ||
                         subject.env.permits({"DeclarativeHotplugVolumes", sizing::Gate::Stage::Beta});
  if (used && !permitted) {
    subject.report(Rule::HotplugUnavailable, Severity::Warning, Phase::Hotplug, vmi.lines.hotplugVolume,
                   "it has a hotpluggable volume, but volume hotplug is switched off in this cluster",
                   "add DeclarativeHotplugVolumes to spec.configuration.developerConfiguration.featureGates "
                   "of the KubeVirt object");
  }
  if (!isConstrained(subject) || (!used && (!permitted || !starts))) return;
  api::PodSpec pod = sizing::attachmentPod(subject.env);
  sizing::admitPod(pod, {}, subject.ns(), subject.env);
  const RequiredPod required{pod, Phase::Hotplug, used ? Severity::Error : Severity::Note,
                             "the pod that attaches a hotplugged volume", vmi.lines.hotplugVolume};
  checkAdmission(subject, required);
  if (used && starts && !subject.workload.stopped && subject.workload.running == 0)
    checkQuotaRoom(subject, required);
}

void checkImport(Subject& subject, bool starts) {
  const api::Vm& vm = subject.vm();
  if (vm.imports == api::Vm::Imports::None || subject.workload.running > 0) return;
  const bool certain = vm.imports == api::Vm::Imports::Transfers;
  api::PodSpec pod = sizing::importerPod(subject.env);
  sizing::admitPod(pod, {}, subject.ns(), subject.env);
  const RequiredPod required{pod, Phase::Import, certain ? Severity::Error : Severity::Warning,
                             certain ? "the pod in which CDI imports a disk"
                                     : "the pod in which CDI clones a disk, unless the storage does",
                             vm.diskImportLine};
  checkAdmission(subject, required);
  // Imports that do not fit together still finish one after the other.
  if (starts) checkQuotaRoom(subject, required);
}

}  // namespace

void checkVm(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  if (sized.refused()) {
    reportRefusals(subject);
    return;
  }
  if (reportUnusableMaxGuest(subject)) return;
  const RequiredPod start{sized.pod, Phase::Start, Severity::Error, "the launcher pod",
                          sized.vmi.lines.memory};
  const bool starts = passes(subject, [&] {
    checkAdmission(subject, start);
    checkQuotaAtStart(subject, start);
    checkNodes(subject, start);
  });
  checkOverhead(subject);
  checkLockLimit(subject);
  // What keeps the first pod out would only be said again of each later one.
  const bool migrates = starts && passes(subject, [&] { checkMigration(subject); });
  checkMemoryHotplug(subject, migrates);
  checkVolumeHotplug(subject, starts);
  checkImport(subject, starts);
}

}  // namespace vmfit::rules
