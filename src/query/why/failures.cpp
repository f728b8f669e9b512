#include <algorithm>

#include "core/rules/rules.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "query/why/causes.h"

namespace vmfit::why {
namespace {

using rules::Finding;
using rules::Phase;
using rules::Rule;

/// libvirt's VIR_DOMAIN_MEMORY_PARAM_UNLIMITED.
constexpr std::int64_t kLibvirtUnlimited = 9007199254740991;

bool saysAny(const Remark& remark, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view words) { return remark.says(words); });
}

Cause completed(Cause cause, std::string message, Help help, std::string because, std::string fix) {
  cause.message = std::move(message);
  cause.moreMemory = help;
  cause.moreMemoryBecause = std::move(because);
  cause.fix = std::move(fix);
  return cause;
}

std::string lockDemandIn(std::string_view text) {
  // "cannot limit locked memory of process PID to BYTES: Operation not permitted"
  const auto wanted =
      Quantity::parse(after(after(text, "cannot limit locked memory of process ", ":"), " to ", " "));
  if (!wanted) return "libvirt was not allowed to raise QEMU's lock limit";
  return fmt::format("libvirt was not allowed to raise QEMU's lock limit to {}",
                     wanted->value() >= kLibvirtUnlimited ? "unlimited" : precise(wanted->bytes()));
}

std::optional<Cause> lockLimit(const Remark& remark, const WorkloadEvidence& known) {
  const bool byLibvirt = remark.says("cannot limit locked memory of process ");
  const bool byKernel = saysAny(remark, {"VFIO_MAP_DMA failed: Cannot allocate memory", "vhost vdpa map fail",
                                         "vhost-vdpa: DMA mapping failed"}) ||
                        (remark.says("dma_map(") && remark.says(") = -12"));
  const bool byAgent =
      remark.reason == "LockLimitRefused" || remark.says("did not raise this VM's lock limit");
  if (!byLibvirt && !byKernel && !byAgent) return std::nullopt;

  Trouble trouble = known.stageOf(remark);
  const bool grown = known.instance != nullptr && known.instance->grown;
  if ((trouble != Trouble::Start && grown) || remark.says("failed to update guest memory"))
    trouble = Trouble::Resize;
  const Cause cause = causeFrom(remark, rules::idOf(Rule::MemlockTooLow), trouble);
  constexpr const char* kNotRam = "a lock limit is a permission, not RAM";
  if (byAgent) {
    return completed(cause, "vmfit's node agent did not raise the lock limit that libvirt needs", Help::No,
                     kNotRam,
                     "see that the agent is ready on this VM's node, and has CAP_SYS_RESOURCE there");
  }
  const Finding* finding = trouble == Trouble::Start
                               ? known.finding(Rule::MemlockTooLow, {Phase::Start})
                               : known.finding(Rule::MemlockTooLow, {Phase::Hotplug, Phase::Migration});
  const std::string seen = byLibvirt
                               ? lockDemandIn(cause.quote)
                               : "the kernel refused to pin the guest's memory for a device, as it does at "
                                 "QEMU's lock limit";
  if (finding)
    return completed(cause, fmt::format("{}. From the VM's spec, {}", seen, finding->message), Help::No,
                     kNotRam, finding->fix);
  return completed(
      cause, seen, Help::No, kNotRam,
      "set domain.memory.reservedOverhead.memLock to Required and request the whole guest; for a device "
      "that KubeVirt does not count, state its need in an OverheadPolicy");
}

std::optional<Cause> placement(const Remark& remark, const WorkloadEvidence& known) {
  const bool unschedulable = remark.reason == "FailedScheduling" || remark.reason == "Unschedulable";
  const bool lacksRoom =
      (unschedulable && remark.says("Insufficient ")) ||
      (remark.says("Node didn't have enough resource: ") && remark.reason.starts_with("OutOf"));
  if (!lacksRoom) return std::nullopt;
  const Trouble trouble = known.stageOf(remark);
  const Cause cause = causeFrom(remark, "unschedulable", trouble);
  const char* const because = "a larger pod is harder to place";
  if (const Finding* finding =
          known.finding(Rule::NodeTooSmall, {trouble == Trouble::Start ? Phase::Start : Phase::Migration});
      finding != nullptr && finding->severity != rules::Severity::Note) {
    return completed(cause, finding->message, Help::No, because, finding->fix);
  }
  std::string resource(unschedulable ? after(remark.message, "Insufficient ", ", ")
                                     : after(remark.message, "enough resource: ", ","));
  if (remark.says("Insufficient memory")) resource = "memory";
  if (resource.ends_with('.')) resource.pop_back();
  const std::string noNode =
      fmt::format("no {}node that may run it", trouble == Trouble::Start ? "" : "other ");
  // virt-handler offers these by the hundred, or not at all.
  if (resource.starts_with("devices.kubevirt.io/")) {
    return completed(cause, fmt::format("{} offers {}", noNode, resource), Help::No,
                     "size is not the obstacle",
                     "see that virt-handler is ready on the nodes, and that they have that device; kvm needs "
                     "hardware virtualization");
  }
  std::string message = fmt::format("{} has enough {} left", noNode, resource);
  if (known.sized) {
    const auto request = sizing::podTotals(known.sized->pod).requests.get(resource);
    if (request) message += " for a pod that requests " + api::describeAmount(resource, *request);
  }
  return completed(cause, std::move(message), Help::No, because,
                   "free that much on one node, add a node, or make the VM smaller");
}

std::optional<Cause> eviction(const Remark& remark, const WorkloadEvidence& /*dossier*/) {
  if (!remark.says("The node was low on resource: memory")) return std::nullopt;
  const Cause cause = causeFrom(remark, "evicted", Trouble::OomKill);
  const std::string message =
      fmt::format("the kubelet evicted the pod {} because its node was low on memory", remark.about.name);
  const auto used = Quantity::parse(after(remark.message, " was using ", ","));
  const auto request = Quantity::parse(after(remark.message, ", request is ", ","));
  if (!used || !request || *used <= *request) {
    return completed(cause, message, Help::No, "the pod kept within its request",
                     "look for what else uses that node's memory, and raise the kubelet's systemReserved");
  }
  return completed(
      cause,
      fmt::format("{}, and the container {} used {} with a request of {}", message,
                  after(remark.message, "Container ", " "), used->bytes(), request->bytes()),
      Help::Yes, "as a request: pods that use more than theirs are evicted first",
      fmt::format("raise the memory request by {} or more", (*used - *request).bytes().roundedUp(1_Mi)));
}

/// Nothing says why the hypervisor has gone, so the sizes have to.
Cause hypervisorLost(Cause cause, std::string_view seen, const WorkloadEvidence& known) {
  const Rule rule = known.isPod() ? Rule::KataGuestExceedsCgroup : Rule::OverheadTooLow;
  if (const Finding* finding = known.finding(rule, {Phase::Start})) {
    return completed(
        std::move(cause), fmt::format("{}. An OOM kill is likely: {}", seen, finding->message), Help::Yes,
        known.isPod() ? "as pod overhead; a container's limit grows the guest as much as the cgroup"
                      : "beside the guest",
        finding->fix);
  }
  return completed(
      std::move(cause), fmt::format("{}. An OOM kill looks like that, but none is on record", seen),
      Help::Unknown, "only if it was an OOM kill",
      "look for \"Killed process\" in the node's kernel log; vmfit's node agent records such kills");
}

std::optional<Cause> sandbox(const Remark& remark, const WorkloadEvidence& known) {
  if (!known.mayBeKata()) return std::nullopt;
  if (remark.says("annotation io.katacontainers.") && remark.says(" is not enabled")) {
    const Finding* finding = known.finding(Rule::PodRefused, {Phase::Start});
    return completed(
        causeFrom(remark, rules::idOf(Rule::PodRefused), Trouble::Start),
        fmt::format("Kata does not accept the annotation io.katacontainers.{}",
                    after(remark.message, "annotation io.katacontainers.", " ")),
        Help::No, "the pod is refused whatever its size",
        finding ? finding->fix : "remove the annotation, or add it to enable_annotations on the nodes");
  }
  // The Go runtime's "Memory specified in annotation NAME is less than minimum required 256", and
  // runtime-rs's "memory specified in annotation 32 is less than minimum limitation 64".
  if (remark.says("emory specified in annotation ") && remark.says(" is less than minimum ")) {
    const std::string_view least =
        after(remark.message, remark.says("minimum required ") ? "minimum required " : "minimum limitation ",
              ",:\" \n");
    return completed(
        causeFrom(remark, rules::idOf(Rule::PodRefused), Trouble::Start),
        fmt::format("the annotation default_memory asks for less than Kata's minimum of {}Mi", least),
        Help::No, "it is the annotation that is refused, whatever the pod's limits",
        fmt::format("raise io.katacontainers.config.hypervisor.default_memory to {}, or remove it", least));
  }
  if (remark.reason == "SandboxChanged") {
    return hypervisorLost(causeFrom(remark, "sandbox-lost", Trouble::OomKill),
                          "the pod's sandbox ended under it", known);
  }
  if (!saysAny(remark, {"ttrpc: closed", "Dead agent", "lost connection to VM", "exiting QMP loop"}))
    return std::nullopt;
  const Trouble trouble = remark.reason == "FailedCreatePodSandBox" ? Trouble::Start : Trouble::OomKill;
  return hypervisorLost(causeFrom(remark, "sandbox-lost", trouble),
                        "Kata lost the connection to the pod's VM", known);
}

std::optional<Cause> crash(const Remark& remark, const WorkloadEvidence& known) {
  if (remark.says("The VirtualMachineInstance crashed")) {
    return hypervisorLost(causeFrom(remark, "crashed", Trouble::OomKill), "QEMU ended without being asked to",
                          known);
  }
  if (!remark.says("container init was OOM-killed")) return std::nullopt;
  return completed(
      causeFrom(remark, "oom-killed", Trouble::Start),
      "a container's memory limit is too low for the runtime even to start it", Help::Yes,
      "for that container",
      "raise its limit; for KubeVirt's helpers, in spec.configuration.supportContainerResources");
}

std::optional<Cause> migration(const Remark& remark, const WorkloadEvidence& known) {
  if (remark.condition == "LiveMigratable") {
    return completed(causeFrom(remark, "not-migratable", Trouble::Migration),
                     "KubeVirt cannot migrate this VM: " + remark.message, Help::No,
                     "size is not the obstacle",
                     "remove what ties it to its node, or restart it where it should run");
  }
  const bool failed =
      remark.reason == "FailedMigration" || (remark.reason == "Migrated" && remark.says(" failed"));
  if (!failed) return std::nullopt;
  const bool resizing = known.instance != nullptr && known.instance->resizing;
  return completed(causeFrom(remark, "migration-failed", resizing ? Trouble::Resize : Trouble::Migration),
                   "a migration failed, and nothing on record points at sizes", Help::Unknown,
                   "only if a launcher ran short of it", "see the logs of the source and target launchers");
}

std::optional<Cause> hotplug(const Remark& remark, const WorkloadEvidence& known) {
  const Finding* obstacle = known.finding(Rule::HotplugUnavailable, {Phase::Hotplug});
  if (remark.condition == "RestartRequired" && saysAny(remark, {"memory", "CPU"})) {
    return completed(causeFrom(remark, "restart-required", Trouble::Resize),
                     obstacle ? obstacle->message : "KubeVirt cannot make this change while the VM runs",
                     Help::No, "room is not the obstacle",
                     obstacle ? "restart the VM; for next time, " + obstacle->fix : "restart the VM");
  }
  if (remark.condition == "HotMemoryChange" ||
      saysAny(remark, {"failed to update guest memory", "failed to change vCPUs"})) {
    return completed(causeFrom(remark, "hotplug-failed", Trouble::Resize),
                     "KubeVirt could not change the running guest", Help::No, "the pod had its new size",
                     "restart the VM");
  }
  if (remark.condition != "PodResizePending") return std::nullopt;
  return completed(causeFrom(remark, "pod-resize-pending", Trouble::Resize),
                   fmt::format("the kubelet {} the pod its new size",
                               remark.reason == "Infeasible" ? "cannot give" : "has not yet given"),
                   Help::No, "it is the node that lacks room", "free room on its node, or migrate the VM");
}

std::optional<Cause> leak(const Remark& remark, const WorkloadEvidence& /*unused*/) {
  if (remark.reason != "RescueLeak") return std::nullopt;
  return completed(causeFrom(remark, "leak", Trouble::OomKill),
                   "its pod kept growing through several rescues, and gets no more", Help::Delays,
                   "a leak fills any limit", "migrate or restart the VM for now, and find what grows");
}

}  // namespace

std::optional<Cause> explainFailure(const Remark& remark, const WorkloadEvidence& known) {
  for (const auto recognise : {lockLimit, placement, eviction, sandbox, crash, migration, hotplug, leak}) {
    if (std::optional<Cause> cause = recognise(remark, known)) return cause;
  }
  return std::nullopt;
}

std::optional<Cause> explainEnding(const Trace& pod, const WorkloadEvidence& known) {
  // containerd gives 255 and Unknown to a container whose shim it has lost. A shim that has lost only its VM
  // reports 255 itself, which becomes Error. So does a program's own exit(-1), and only the sizes tell them
  // apart.
  const bool guestTooLarge = known.finding(Rule::KataGuestExceedsCgroup, {Phase::Start}) != nullptr;
  const auto found = std::ranges::find_if(pod.endings, [&](const Ending& ending) {
    return ending.exitCode == 255 &&
           (ending.reason == "Unknown" || (ending.reason == "Error" && guestTooLarge));
  });
  if (!known.mayBeKata() || found == pod.endings.end()) return std::nullopt;
  return hypervisorLost(
      {.id = "sandbox-lost",
       .trouble = Trouble::OomKill,
       .time = found->time,
       .source = "status of Pod " + pod.ref.name},
      fmt::format("the container {} ended with 255, as it does when its VM vanishes", found->container),
      known);
}

}  // namespace vmfit::why
