#include "core/resize/planner.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/resize/situation.h"

namespace vmfit::resize {
namespace {

using Stage = api::Resize::Phase;

/// The order goes first, so that the agent has stopped by the time KubeVirt takes over.
ResizeStep standBack(const Observed& observed, std::optional<api::Record> underway) {
  const api::Instance& vmi = observed.vmi;
  if (underway && !vmi.running) {
    underway->resize.reason = Reason::Stopped;
    underway->resize.message = "the VM has stopped";
    return enterPhase(std::move(*underway), Stage::NeedsRestart, observed.now);
  }
  if (underway && underway->resize.phase != Stage::Paused)
    return enterPhase(std::move(*underway), Stage::Paused, observed.now);
  if (isOurs(vmi.hold)) return ReleaseHold{};
  return Wait{.busy = underway.has_value()};
}

bool hasArrived(const api::Instance& vmi, const api::Resize& resize) {
  return !vmi.pending() && vmi.guest() == resize.asked.guest && vmi.socketsPlugged == resize.asked.sockets;
}

/// Without its hold, KubeVirt would migrate such a VM, and take the growth away again. So this never gives
/// up.
std::optional<ResizeStep> finishAdoptingGrowth(const api::Instance& vmi) {
  const bool moreSockets = vmi.socketsPlugged > vmi.spec.cpu.sockets;
  const bool moreMemory = vmi.migratable && vmi.guestRequested > vmi.guest();
  if (!vmi.running || vmi.hold != api::Hold::Adopting || !(moreSockets || moreMemory)) return std::nullopt;
  if (vmi.memoryChanging || (moreSockets && vmi.cpuChanging))
    return Commit{vmi.guestRequested, vmi.socketsPlugged, true};
  return Wait{.busy = true};
}

/// Under the systemd driver, a resize has the container's device rules written again, without those that
/// virt-handler has added for hotplugged block volumes. It adds them again at any change of the VMI.
std::optional<WriteLedger> promptVirtHandler(const Situation& at) {
  constexpr std::string_view kPodResizedAnnotation = "vmfit.io/pod-resized";
  const auto& record = at.observed.record;
  const bool wasResized =
      record && record->pod.uid == at.pod.uid && at.pod.resizing == api::Launcher::Resizing::Done;
  if (!wasResized || std::ranges::none_of(at.vmi.spec.volumes, &api::Volume::hotpluggable))
    return std::nullopt;
  const auto& [requests, limits] = at.pod.compute;
  const std::string size =
      fmt::format("cpu {}, memory {}, limit {}", requests.getOrZero(api::kCpu).str(),
                  requests.getOrZero(api::kMemory).str(), limits.getOrZero(api::kMemory).str());
  const std::string* told = at.vmi.spec.annotations.find(kPodResizedAnnotation);
  if (told && *told == size) return std::nullopt;
  WriteLedger write{at.vmi.spec.annotations};
  write.annotations.set(kPodResizedAnnotation, size);
  return write;
}

ResizeStep step(const Observed& observed, const ResizeLimits& limits, const sizing::Environment& env) {
  if (auto finishing = finishAdoptingGrowth(observed.vmi)) return std::move(*finishing);
  std::optional<api::Record> underway = observed.record;
  if (underway && (underway->instanceUid != observed.vmi.uid || underway->resize.isOver())) underway.reset();
  const api::Launcher* pod = onlyPodOf(observed);
  if (!pod) return standBack(observed, std::move(underway));

  const Situation at{observed, observed.vmi, *pod, limits, env};
  if (auto prompt = promptVirtHandler(at)) return std::move(*prompt);
  if (!underway) return startResize(at);
  if (!observed.served)
    return giveUp(at, std::move(*underway),
                  {Reason::NotServed, "the webhook no longer serves its namespace"});
  const bool moved = underway->pod.uid != pod->uid;
  if (!moved && underway->resize.phase != Stage::Paused) return advanceResize(at, std::move(*underway));
  if (!moved || !hasArrived(observed.vmi, underway->resize)) return startResize(at);

  api::Resize& resize = underway->resize;
  resize.guestInDoubt &= resize.asked.guest <= resize.from.guest;
  Obstacle cause = migratedMidway();
  resize.reason = std::move(cause.reason);
  resize.message = std::move(cause.message);
  return enterPhase(std::move(*underway), Stage::HandedOver, observed.now);
}

Bytes memoryOf(const api::Resources& compute) { return compute.requests.getOrZero(api::kMemory).bytes(); }

}  // namespace

const api::Launcher* onlyPodOf(const Observed& observed) {
  const api::Instance& vmi = observed.vmi;
  if (!vmi.running || vmi.migrating || observed.pods.size() != 1) return nullptr;
  const api::Launcher& pod = observed.pods.front();
  const bool vouchedFor = pod.node == vmi.node && vmi.activePods.contains(pod.uid);
  return vouchedFor && !pod.deleting ? &pod : nullptr;
}

Result<ResizeStep> nextResizeStep(const Observed& observed, const ResizeLimits& limits,
                                  const sizing::Environment& env) {
  return checked([&] { return step(observed, limits, env); });
}

std::string describeChange(const api::VmSize& from, const api::VmSize& to) {
  std::vector<std::string> parts;
  if (to.guest != from.guest) parts.push_back(fmt::format("guest {} to {}", from.guest, to.guest));
  if (to.sockets != from.sockets) parts.push_back(fmt::format("sockets {} to {}", from.sockets, to.sockets));
  if (const Bytes more = to.overheadGrowth - from.overheadGrowth; !more.isZero()) {
    parts.push_back(more > Bytes() ? fmt::format("{} more overhead", more)
                                   : fmt::format("{} less overhead", more * -1));
  }
  return parts.empty() ? fmt::format("guest stays at {}", to.guest) : joined(parts);
}

std::string describeChange(const api::Resize& resize) {
  api::VmSize asked = resize.asked;
  if (asked == resize.from)
    asked.overheadGrowth += std::max(memoryOf(resize.podAfter) - memoryOf(resize.podBefore), Bytes());
  return describeChange(resize.from, asked);
}

std::string describeProgress(const api::Resize& resize) {
  const std::string change = describeChange(resize);
  const bool restoring = resize.to != resize.asked;
  switch (resize.phase) {
    case Stage::GrowingPod:
      return restoring ? fmt::format("Restoring the former size, because {}.", resize.message)
                       : fmt::format("Resizing in place: {}.", change);
    case Stage::ChangingGuest:
      return fmt::format("The pod has room. Asking the guest: {}.", describeChange(resize.from, resize.to));
    case Stage::ShrinkingPod:
      return fmt::format("Lowering the pod's memory to {}.", human(memoryOf(resize.podAfter)));
    case Stage::Recording: return "Recording the size for KubeVirt.";
    case Stage::Paused: return "Paused while the VM moves to another pod.";
    case Stage::Resized: return fmt::format("Resized in place: {}.", change);
    case Stage::HandedOver:
      return fmt::format("Left to KubeVirt's migration ({}), because {}.", change, resize.message);
    case Stage::NeedsRestart: return fmt::format("Takes a restart ({}), because {}.", change, resize.message);
    case Stage::Failed: break;
  }
  std::string text = fmt::format("Not resized ({}), because {}.", change, resize.message);
  if (resize.asked.guest < resize.to.guest) {
    text += fmt::format(" The guest keeps {} while it runs. Edit the VM back, or its next start has {}.",
                        resize.to.guest, resize.asked.guest);
  }
  return text;
}

}  // namespace vmfit::resize
