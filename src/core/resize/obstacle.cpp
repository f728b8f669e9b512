#include "core/resize/obstacle.h"

#include <algorithm>

#include "core/sizing/kubevirt/hotplug.h"
#include "core/sizing/kubevirt/rollout.h"

namespace vmfit::resize {
namespace {

using api::VmSize;

std::optional<Obstacle> socketObstacle(const api::VmiSpec& vmi, const VmSize& from, const VmSize& to) {
  const api::CpuSpec& cpu = vmi.cpu;
  if (to.sockets < from.sockets) return Obstacle{Reason::FewerSockets, "vCPUs are never unplugged"};
  if (to.sockets == from.sockets) return std::nullopt;
  if (vmi.architecture == "arm64")
    return Obstacle{Reason::Arm64, "KubeVirt adds no vCPUs to a running arm64 VM"};
  if (to.sockets <= cpu.maxSockets) return std::nullopt;
  return Obstacle{Reason::AboveMaxSockets,
                  cpu.maxSockets == 0
                      ? "it was started with no room for more sockets"
                      : fmt::format("it was started with room for {} sockets", cpu.maxSockets)};
}

std::optional<Obstacle> memoryObstacle(const api::Instance& vmi, Bytes guest) {
  const api::MemorySpec& memory = vmi.spec.memory;
  if (!memory.maxGuest) return Obstacle{Reason::NoMaxGuest, "it was started with no room for more memory"};
  if (guest > memory.maxGuest->bytes())
    return Obstacle{Reason::AboveMaxGuest,
                    fmt::format("it was started with a maxGuest of {}", memory.maxGuest->bytes())};
  if (guest < vmi.guestAtBoot)
    return Obstacle{Reason::BelowBootSize,
                    fmt::format("it cannot go below the {} that it was started with", vmi.guestAtBoot)};
  return misalignment(memory, guest);
}

/// QEMU maps each plugged block for VFIO on its own. The kernel allows 65,535 mappings, and the rest of the
/// guest needs a few.
std::optional<Obstacle> vfioObstacle(const api::Instance& vmi, Bytes guest) {
  constexpr Bytes kMostPlugged = 127_Gi;
  if (vmi.spec.vfioDevices() == 0 || guest - vmi.guestAtBoot <= kMostPlugged) return std::nullopt;
  return Obstacle{Reason::VfioMemory,
                  fmt::format("VFIO can map only {} more than the {} that it was started with", kMostPlugged,
                              vmi.guestAtBoot)};
}

}  // namespace

std::optional<Obstacle> misalignment(const api::MemorySpec& memory, Bytes guest) {
  const Bytes block = sizing::hotplugBlockOf(memory);
  if (guest.isMultipleOf(block)) return std::nullopt;
  return Obstacle{Reason::Misaligned, fmt::format("{} is not a multiple of {}; {} is", precise(guest), block,
                                                  guest.roundedUp(block))};
}

std::optional<Obstacle> virtioMemObstacle(const api::VmiSpec& vmi) {
  auto obstacle = sizing::vdpaObstacle(vmi);
  return obstacle ? std::optional(Obstacle{Reason::Vdpa, std::move(obstacle->cause)}) : std::nullopt;
}

api::InPlace inPlaceFor(std::string_view ns, const sizing::Environment& env) {
  const auto& object = env.context->in(ns).object;
  const std::string* label = object ? object->meta.labels.find(kResizeLabel) : nullptr;
  const bool leftOut = env.webhookSkips(ns) || (label && *label == "false");
  return env.vmfit && !leftOut ? env.vmfit->inPlace : api::InPlace();
}

bool needsNoHold(const api::Instance& vmi, const sizing::Environment& env) {
  const bool migrates = vmi.migratable && env.kubevirt->updatesByMigration;
  return !migrates && !vmi.memoryPending() && vmi.cpuChanging && vmi.hold == api::Hold::None &&
         inPlaceFor(vmi.ns, env).guest;
}

std::optional<Obstacle> hotplugObstacle(const api::Instance& vmi, const VmSize& from, const VmSize& to) {
  if (auto cause = socketObstacle(vmi.spec, from, to)) return cause;
  return to.guest == from.guest ? std::nullopt : memoryObstacle(vmi, to.guest);
}

std::optional<Obstacle> inPlaceObstacle(const api::Instance& vmi, const VmSize& from, const VmSize& to,
                                        const sizing::Environment& env) {
  if (auto cause = hotplugObstacle(vmi, from, to)) return cause;
  const api::InPlace allowed = inPlaceFor(vmi.ns, env);
  const bool changesMemory = to.guest != from.guest;
  const bool changesGuest = changesMemory || to.sockets != from.sockets;
  if (env.webhookSkips(vmi.ns))
    return Obstacle{Reason::NotEnabled, "webhook.namespaceSelector leaves its namespace out"};
  if (env.vmfit && allowed != env.vmfit->inPlace)
    return Obstacle{Reason::NotEnabled, fmt::format("its namespace is labelled {}=false", kResizeLabel)};
  if (!(changesGuest ? allowed.guest : allowed.overhead)) {
    return Obstacle{Reason::NotEnabled, fmt::format("resizing in place is off (the chart's resize.{})",
                                                    changesGuest ? "writeStatus" : "enabled")};
  }
  if (!changesGuest) return std::nullopt;

  if (env.vmfit && !env.vmfit->runsOn(vmi.spec.architecture))
    return Obstacle{
        Reason::NotEnabled,
        fmt::format("no agent runs on {} nodes (the chart's image.architectures)", vmi.spec.architecture)};
  if (!sizing::updatesLive(env)) return Obstacle{Reason::NotEnabled, sizing::liveUpdateObstacle(env).cause};
  if (!env.traits().triedResizeInPlace)
    return Obstacle{Reason::UntestedRelease,
                    "resizing in place has not been tried on this release of KubeVirt"};
  if (vmi.spec.cpu.dedicated)
    return Obstacle{Reason::DedicatedCpus, "the kubelet cannot resize a pod with dedicated CPUs"};
  if (!changesMemory) return std::nullopt;

  if (auto cause = virtioMemObstacle(vmi.spec)) return cause;
  if (vmi.spec.memory.pageSize) return Obstacle{Reason::Hugepages, "a pod's hugepages cannot be resized"};
  if (to.guest < from.guest && !allowed.shrink)
    return Obstacle{Reason::ShrinkNotEnabled, "shrinking in place is off (the chart's resize.shrink)"};
  return to.guest > from.guest ? vfioObstacle(vmi, to.guest) : std::nullopt;
}

}  // namespace vmfit::resize
