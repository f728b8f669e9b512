#include "core/base/text.h"
#include "core/rules/resource_fixes.h"
#include "core/sizing/kubernetes/pod_totals.h"

// Limits on a launcher that were meant for ordinary containers.
namespace vmfit::rules {
namespace {

constexpr std::string_view kVcpusThrottled = "vcpus-throttled";

std::string_view originOf(const Subject& subject, std::string_view resource) {
  return subject.sized->vmi.resources.limits.contains(resource) ? "its own" : "a LimitRange's default";
}

void checkCpuLimit(Subject& subject) {
  const api::VmiSpec& vmi = subject.sized->vmi;
  const Quantity vcpus = Quantity::of(vmi.cpu.vcpus());
  const Quantity limit = subject.sized->compute().limits.getOrZero(api::kCpu);
  if (limit.isZero() || limit >= vcpus - limit) return;
  subject
      .report(kVcpusThrottled, Severity::Warning, Phase::Start, vmi.lines.resources,
              fmt::format("{} CPU limit of {} is less than half of its {}, so a busy guest stalls",
                          originOf(subject, api::kCpu), limit, counted(vmi.cpu.vcpus(), "vCPU")),
              subject.vm().instancetype ? Fix("raise or remove the LimitRange's default CPU limit")
                                        : Fix(setTo("domain.resources.limits.cpu", vcpus)))
      .effect = Effect::SlowsGuest;
}

void checkEphemeralStorage(Subject& subject) {
  const api::DiskSpec& disks = subject.sized->vmi.disks;
  if (disks.emptyDisks.isZero()) return;
  // The disks are in an emptyDir, which the kubelet holds against the sum of all containers' limits.
  const Quantity limit = sizing::podTotals(subject.sized->pod).limits.getOrZero(api::kEphemeralStorage);
  if (limit.isZero() || limit >= disks.emptyDisks) return;
  subject
      .report(kEphemeralStorageTooLow, Severity::Warning, Phase::Start, disks.emptyDiskLine,
              fmt::format("its empty disks hold {}, but {} limit gives the pod {} of ephemeral storage, so "
                          "the kubelet evicts it as they fill",
                          rounded(disks.emptyDisks.bytes()), originOf(subject, api::kEphemeralStorage),
                          rounded(limit.bytes())),
              Fix(setTo("domain.resources.limits.ephemeral-storage",
                        (disks.emptyDisks.bytes() + 1_Gi).roundedUp(1_Mi)))
                  .orElse("put those disks on claims"))
      .effect = Effect::RisksEviction;
}

}  // namespace

std::vector<Rule> limitRules() {
  return {
      {.id = kVcpusThrottled,
       .summary = "A CPU limit is far below the VM's vCPUs",
       .checkVm = checkCpuLimit,
       .causedBy = "LimitRange"},
      {.id = kEphemeralStorageTooLow,
       .summary = "A limit on ephemeral storage is below the disks that live there",
       .checkVm = checkEphemeralStorage,
       .causedBy = "LimitRange"},
  };
}

}  // namespace vmfit::rules
