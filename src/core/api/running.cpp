#include "core/api/running.h"

#include <algorithm>

#include "core/api/gitops.h"
#include "core/api/ledger.h"
#include "core/api/object_times.h"
#include "core/api/owner.h"
#include "core/api/phase.h"

namespace vmfit::api {
namespace {

constexpr std::string_view kResizingValue = "vmfit";
constexpr std::string_view kAdoptingValue = "vmfit-adopt";

std::optional<Field> trueCondition(const Field& status, std::string_view type) {
  for (const Field condition : status["conditions"].items()) {
    if (condition["type"].text() == type)
      return condition["status"].text() == "True" ? std::optional(condition) : std::nullopt;
  }
  return std::nullopt;
}

bool isUnderway(const Field& migration) {
  return migration.isSet() && !migration["completed"].isTrue() && !migration["failed"].isTrue() &&
         !migration["endTimestamp"].present();
}

/// An older kubelet reports no generation.
bool isAboutGeneration(const Field& report, std::int64_t generation) {
  return report["observedGeneration"].count(INT64_MAX).value_or(generation) >= generation;
}

/// The requests that the node has reserved for `compute`.
Resources allocatedIn(const Field& status) {
  for (const Field container : status["containerStatuses"].items()) {
    if (container["name"].text() == kComputeContainer)
      return cpuAndMemoryOf({.requests = readResourceList(container["allocatedResources"])});
  }
  return {};
}

/// A guest may have grown into memory that the kubelet has reserved, and has not reported in force.
void countReservedMemory(Resources& inForce, const Resources& allocated) {
  const Bytes more =
      allocated.requests.getOrZero(kMemory).bytes() - inForce.requests.getOrZero(kMemory).bytes();
  if (more <= Bytes()) return;
  inForce.requests.add(kMemory, more);
  if (inForce.limits.contains(kMemory)) inForce.limits.add(kMemory, more);
}

void takeResizing(const Field& pod, Launcher& launcher) {
  using enum Launcher::Resizing;
  const Field status = pod["status"];
  const std::int64_t generation = pod["metadata"]["generation"].count(INT64_MAX).value_or(0);
  const auto pending = trueCondition(status, "PodResizePending");
  const auto underway = trueCondition(status, "PodResizeInProgress");
  if (pending && isAboutGeneration(*pending, generation)) {
    launcher.resizing = (*pending)["reason"].text() == "Infeasible" ? Infeasible : Deferred;
    launcher.kubeletMessage = (*pending)["message"].string();
    if (launcher.inForce) countReservedMemory(*launcher.inForce, allocatedIn(status));
  } else if (pending || underway || !isAboutGeneration(status, generation) ||
             launcher.inForce != launcher.compute) {
    const bool applies = underway && !pending && (*underway)["reason"].text() != "Error";
    launcher.resizing =
        applies && allocatedIn(status).requests == launcher.compute.requests ? Allocated : Underway;
    if (underway) launcher.kubeletMessage = (*underway)["message"].string();
  }
}

ContainerStatus readContainerStatus(const Field& field) {
  ContainerStatus status{.name = field["name"].string(),
                         .id = field["containerID"].string(),
                         .running = field["state"]["running"].isSet(),
                         .ready = field["ready"].isTrue(),
                         .terminated = field["state"]["terminated"].isSet(),
                         .waitingReason = field["state"]["waiting"]["reason"].string(),
                         .runningSince = parseTimestamp(field["state"]["running"]["startedAt"].text())};
  if (field["resources"].isSet()) status.resources = readResources(field["resources"]);
  for (const Field end : {field["lastState"]["terminated"], field["state"]["terminated"]}) {
    if (!end.isSet()) continue;
    const bool negative = end["exitCode"].present() && end["exitCode"].node()->text.starts_with('-');
    status.terminations.push_back({.containerId = end["containerID"].string(),
                                   .reason = end["reason"].string(),
                                   .finishedAt = readTimestamp(end["finishedAt"]),
                                   .exitCode = negative ? 1 : end["exitCode"].count().value_or(0)});
  }
  return status;
}

}  // namespace

bool Instance::hasActivePod(const std::string& podUid, std::string_view podNode) const {
  const auto found = activePods.find(podUid);
  return found != activePods.end() && found->second == podNode;
}

std::string_view valueOf(Hold hold) { return hold == Hold::Adopting ? kAdoptingValue : kResizingValue; }

Hold readHold(const Field& metadata) {
  const Field hold = metadata["annotations"][kHoldAnnotation];
  if (!hold.present()) return Hold::None;
  if (hold.text() == kResizingValue) return Hold::Resizing;
  return hold.text() == kAdoptingValue ? Hold::Adopting : Hold::Foreign;
}

Hold holdOf(const manifest::Value& vmi) {
  Reading reading{vmi};
  return readHold(Field(reading)["metadata"]);
}

Resources cpuAndMemoryOf(const Resources& resources) {
  Resources kept;
  for (const auto side : {&Resources::requests, &Resources::limits}) {
    if (const auto cpu = (resources.*side).get(kCpu)) (kept.*side).set(kCpu, *cpu);
    // The kubelet reports what it gave the runtime, so a size such as 2.2Gi would never seem to be in force.
    if (const auto memory = (resources.*side).get(kMemory))
      (kept.*side).set(kMemory, memory->isWhole() ? *memory : Quantity(memory->bytes()));
  }
  return kept;
}

Instance readInstance(const Field& object) {
  const Field metadata = object["metadata"];
  const Field status = object["status"];
  const auto has = [&](std::string_view condition) { return trueCondition(status, condition).has_value(); };
  Instance vmi{.ns = metadata["namespace"].string(),
               .name = metadata["name"].string(),
               .uid = metadata["uid"].string(),
               .version = metadata["resourceVersion"].string(),
               .node = status["nodeName"].string(),
               .spec = readVmiSpec(object),
               .hold = readHold(metadata),
               .running = status["phase"].text() == "Running" && !metadata["deletionTimestamp"].present(),
               .ended = hasEnded(object),
               .paused = has("Paused"),
               .migratable = has("LiveMigratable"),
               .migrating = isUnderway(status["migrationState"]),
               .awaitsMigration = has("MigrationRequired") || has("VolumesChange"),
               .memoryChanging = has(kMemoryChangeCondition),
               .cpuChanging = has(kCpuChangeCondition),
               .reportsOverhead = status["memory"]["memoryOverhead"].present()};
  if (const auto owner = controllerOf(object, "VirtualMachine")) {
    vmi.machineName = (*owner)["name"].string();
    vmi.machineUid = (*owner)["uid"].string();
  }
  for (const Field pod : status["activePods"].members()) vmi.activePods.emplace(pod.key(), pod.text());
  for (const Field condition : status["conditions"].items()) {
    const std::string& type = vmi.conditionTypes.emplace_back(condition["type"].text());
    if (type != kMemoryChangeCondition && type != kCpuChangeCondition) continue;
    const auto since = parseTimestamp(condition["lastTransitionTime"].text());
    if (since && (!vmi.changingSince || since < vmi.changingSince)) vmi.changingSince = since;
  }
  vmi.guestAtBoot = status["memory"]["guestAtBoot"].quantity().value_or(vmi.guest()).bytes();
  vmi.guestCurrent = status["memory"]["guestCurrent"].quantity().value_or(Quantity()).bytes();
  vmi.guestRequested = status["memory"]["guestRequested"].quantity().value_or(vmi.guest()).bytes();
  vmi.socketsPlugged = status["currentCPUTopology"]["sockets"].count().value_or(vmi.spec.cpu.sockets);
  return vmi;
}

Machine readMachine(const Field& object) {
  const Field metadata = object["metadata"];
  Machine machine{.uid = metadata["uid"].string(),
                  .version = metadata["resourceVersion"].string(),
                  .request = fmt::format("{}/{}", metadata["generation"].count(INT64_MAX).value_or(0),
                                         metadata["annotations"][kRetryAnnotation].text().substr(0, 64)),
                  .vm = std::get<Vm>(readVirtualMachine(object).body),
                  .annotations = readAnnotations(metadata["annotations"]),
                  .gitOpsTool = gitOpsToolOf(object),
                  .instancetypeRevision = object["spec"]["instancetype"]["revisionName"].string(),
                  .stopped = object["status"]["printableStatus"].text() == "Stopped",
                  .restartRequired = trueCondition(object["status"], "RestartRequired").has_value()};
  if (const auto restart = trueCondition(object["status"], "RestartRequired"))
    machine.frozen = (*restart)["message"].text().find("non-live-updatable") != std::string_view::npos;
  if (const Field pinned = object["status"]["instancetypeRef"]["controllerRevisionRef"]; pinned.present())
    machine.instancetypeRevision = pinned["name"].string();
  if (const auto& guest = machine.vm.spec.memory.guest; guest && !machine.vm.instancetype)
    machine.guest = guest->bytes();
  return machine;
}

Launcher readLauncher(const Field& pod) {
  const Field metadata = pod["metadata"];
  Launcher launcher{.ns = metadata["namespace"].string(),
                    .name = metadata["name"].string(),
                    .uid = metadata["uid"].string(),
                    .version = metadata["resourceVersion"].string(),
                    .node = pod["spec"]["nodeName"].string(),
                    .finished = hasEnded(pod),
                    .ended = hasEnded(pod),
                    .deleting = metadata["deletionTimestamp"].present(),
                    .annotations = readAnnotations(metadata["annotations"]),
                    .spec = readPodSpec(pod["spec"])};
  if (const auto owner = controllingVmiOf(pod)) {
    launcher.instance = (*owner)["name"].string();
    launcher.instanceUid = (*owner)["uid"].string();
  }
  if (const auto ledger = ledgerOf(launcher.annotations)) launcher.growthAtCreation = ledger->totalGrowth();
  launcher.missedByWebhook = !unappliedOverheadOf(launcher.annotations).isZero();
  if (const Container* compute = launcher.spec.find(kComputeContainer))
    launcher.compute = cpuAndMemoryOf(compute->resources);
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Field status : pod["status"][list].items())
      launcher.statuses.push_back(readContainerStatus(status));
  }
  if (const auto status = std::ranges::find(launcher.statuses, kComputeContainer, &ContainerStatus::name);
      status != launcher.statuses.end()) {
    // After a migration, the old pod lingers for as long as one of its helpers does.
    launcher.ended |= status->terminated;
    if (status->resources) launcher.inForce = cpuAndMemoryOf(*status->resources);
  }
  takeResizing(pod, launcher);
  return launcher;
}

std::optional<Launcher> readPossibleVmPod(const Field& pod) {
  if (!controllingVmiOf(pod) && !pod["spec"]["runtimeClassName"].present()) return std::nullopt;
  Launcher read = readLauncher(pod);
  if (read.instanceUid.empty()) read.boot = readBootLimits(pod, read.spec);
  return read;
}

std::optional<Bytes> readRevisionGuest(const Field& revision) {
  const auto guest = revision["data"]["spec"]["memory"]["guest"].quantity();
  return guest ? std::optional(guest->bytes()) : std::nullopt;
}

}  // namespace vmfit::api
