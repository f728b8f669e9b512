#include <algorithm>

#include "core/resize/desired_size.h"
#include "core/resize/pod_size.h"
#include "core/resize/shrink_refusals.h"
#include "core/resize/situation.h"

namespace vmfit::resize {
namespace {

using api::kMemory;
using api::Record;
using api::Resize;
using Answer = api::OrderResult::State;
using Resizing = api::Launcher::Resizing;

bool isLate(const Situation& at, const Record& record, std::chrono::seconds limit) {
  return at.observed.now > record.resize.since + limit;
}

Wait waitUntilLate(const Record& record, std::chrono::seconds limit) {
  return {.busy = true, .deadline = record.resize.since + limit + std::chrono::seconds(1)};
}

bool lowersPod(const Resize& resize, const api::Resources& from) {
  return atLeast(resize.podAfter, from) != resize.podAfter;
}

bool isShrinking(const Resize& resize) {
  return resize.to.guest < resize.from.guest || lowersPod(resize, resize.podBefore);
}

bool changesMemory(const Resize& resize) {
  return resize.to.guest != resize.from.guest || resize.guestInDoubt;
}

void blame(Resize& resize, Obstacle cause) {
  if (!resize.reason.empty()) return;
  resize.reason = std::move(cause.reason);
  resize.message = std::move(cause.message);
}

/// Goes through the phases again, with what was to shrink at its former size.
WriteRecord restore(const Situation& at, Record record, Obstacle cause) {
  Resize& resize = record.resize;
  blame(resize, std::move(cause));
  resize.to.guest = std::max(resize.to.guest, resize.from.guest);
  resize.to.overheadGrowth = std::max(resize.to.overheadGrowth, resize.from.overheadGrowth);
  resize.podAfter =
      atLeast(withSurplus(computeAt(at.vmi, resize.to, at.env), record.pod.surplus, resize.podBefore),
              resize.podBefore);
  return enterPhase(std::move(record), Resize::Phase::GrowingPod, at.observed.now);
}

WriteRecord fallBack(const Situation& at, Record record, Obstacle cause) {
  return isShrinking(record.resize) ? restore(at, std::move(record), std::move(cause))
                                    : giveUp(at, std::move(record), std::move(cause));
}

/// For a pod that cannot come down. Room that only an earlier attempt left in it is no cause to fail this
/// one.
WriteRecord keepPod(const Situation& at, Record record, Obstacle cause) {
  if (isShrinking(record.resize)) return restore(at, std::move(record), std::move(cause));
  record.resize.podAfter = at.pod.compute;
  return enterPhase(std::move(record), Resize::Phase::Recording, at.observed.now);
}

Record withOrder(const Situation& at, Record record) {
  const api::CpuSpec& cpu = at.vmi.spec.cpu;
  const auto limit = at.pod.compute.limits.get(kMemory);
  record.resize.guestInDoubt = changesMemory(record.resize);
  record.order = {.serial = ++record.lastSerial,
                  .node = at.pod.node,
                  .guest = record.resize.guestInDoubt ? std::optional(record.resize.to.guest) : std::nullopt,
                  .sockets = std::max<std::int64_t>(record.resize.to.sockets, 1),
                  .cores = std::max<std::int64_t>(cpu.cores, 1),
                  .threads = std::max<std::int64_t>(cpu.threads, 1),
                  .memoryLimit = limit ? std::optional(limit->bytes()) : std::nullopt,
                  .keepsMemory = !inPlaceFor(at.vmi.ns, at.env).shrink};
  return record;
}

/// The step that brings the pod to `target`, or why it will not get there. Nothing once it is there.
std::variant<std::monostate, ResizeStep, Obstacle> movePod(const Situation& at, const Record& record,
                                                           const api::Resources& target) {
  const api::Launcher& pod = at.pod;
  const auto kubeletSays = [&](std::string what) {
    return pod.kubeletMessage.empty() ? what : fmt::format("{}: {}", what, pod.kubeletMessage);
  };
  if (at.observed.podRefusal) return Obstacle{Reason::PodResizeRefused, *at.observed.podRefusal};
  const bool late = isLate(at, record, at.limits.kubelet);
  if (pod.compute != target) {
    if (late)
      return Obstacle{Reason::PodResizeTimedOut, "the API server could not be made to resize its pod"};
    return ResizePod{pod.name, target};
  }
  if (pod.resizing == Resizing::Done || !pod.inForce) return std::monostate();
  if (pod.resizing == Resizing::Infeasible)
    return Obstacle{Reason::Infeasible, kubeletSays("the kubelet cannot do that on its node")};
  if (!late) return waitUntilLate(record, at.limits.kubelet);
  const auto seconds = at.limits.kubelet.count();
  if (pod.resizing == Resizing::Deferred)
    return Obstacle{Reason::Deferred, kubeletSays(fmt::format("its node had no room within {} s", seconds))};
  return Obstacle{Reason::PodResizeTimedOut,
                  kubeletSays(fmt::format("the kubelet did not resize its pod within {} s", seconds))};
}

/// A growth that the VMI does not carry gives way to the VM's next size, until it has been ordered.
bool isSuperseded(const Situation& at, const Record& record) {
  const Resize& resize = record.resize;
  const auto& machine = at.observed.machine;
  return !record.order && resize.reason.empty() && resize.asked.guest > at.vmi.guest() && machine &&
         machine->guest && *machine->guest != resize.asked.guest &&
         requestFor(at.vmi, machine) != resize.request;
}

/// A migration's target is made from the spec and the ledger, and must hold the guest.
bool outgrowsVmi(const Situation& at, const Resize& resize) {
  return at.vmi.migratable &&
         resize.to.guest > std::max(at.vmi.guest() + guestShareOf(at.vmi), resize.from.guest);
}

/// The kubelet reports a resize up to a second after it has made it. For memory alone there is no need to
/// wait for that: the node has granted the request, and the agent waits for the real limit. An earlier resize
/// must not be outstanding, since it could still lower that limit.
bool mayOrderEarly(const Situation& at, const Resize& resize) {
  return at.pod.resizing == Resizing::Allocated && at.pod.inForce == resize.podBefore &&
         at.pod.compute == resize.podAfter && resize.to.guest > resize.from.guest &&
         resize.to.sockets == resize.from.sockets && !outgrowsVmi(at, resize);
}

ResizeStep growPod(const Situation& at, Record record) {
  const Resize& resize = record.resize;
  if (isSuperseded(at, record)) return startResize(at);
  // Whatever the record says that the pod had, nothing comes down in this phase.
  auto move =
      movePod(at, record, atLeast(atLeast(resize.podAfter, resize.podBefore), settledResources(at.pod)));
  if (auto* step = std::get_if<ResizeStep>(&move)) {
    const bool orders = std::holds_alternative<Wait>(*step) && !record.order && mayOrderEarly(at, resize);
    return orders ? WriteRecord{withOrder(at, std::move(record))} : std::move(*step);
  }
  if (auto* cause = std::get_if<Obstacle>(&move)) return giveUp(at, std::move(record), std::move(*cause));
  if (outgrowsVmi(at, resize))
    return giveUp(at, std::move(record), {Reason::NotHeld, "the VMI does not ask for that size"});
  if (record.order) return enterPhase(std::move(record), Resize::Phase::ChangingGuest, at.observed.now);
  // A limit comes down only on a fresh measurement, and that comes with the answer to an order.
  if (changesMemory(resize) || resize.to.sockets != resize.from.sockets || lowersPod(resize, at.pod.compute))
    return enterPhase(withOrder(at, std::move(record)), Resize::Phase::ChangingGuest, at.observed.now);
  return enterPhase(std::move(record), Resize::Phase::Recording, at.observed.now);
}

void addMemory(api::Resources& resources, Bytes more) {
  for (api::ResourceList* list : {&resources.requests, &resources.limits}) {
    if (list->contains(kMemory)) list->add(kMemory, more);
  }
}

WriteRecord lowerPodIfItFits(const Situation& at, Record record, const api::OrderResult& answer) {
  Resize& resize = record.resize;
  const Bytes guest = std::max(answer.guest.value_or(Bytes()), resize.to.guest);
  addMemory(resize.podAfter, guest - resize.to.guest);
  if (const auto limit = resize.podAfter.limits.get(kMemory)) {
    if (auto refusal = refuseToShrinkPod(limit->bytes(), guest, answer.overhead)) {
      if (!answer.overhead || isShrinking(resize)) return keepPod(at, std::move(record), std::move(*refusal));
      // Of room that an earlier attempt left, the pod keeps what it has come to need.
      const Bytes spare = at.pod.compute.limits.getOrZero(kMemory).bytes() - limit->bytes();
      addMemory(resize.podAfter, std::min(lackingInLimit(limit->bytes(), guest, *answer.overhead), spare));
    }
  }
  return enterPhase(std::move(record), Resize::Phase::ShrinkingPod, at.observed.now);
}

Obstacle pausedGuest(bool shrinks) {
  return {Reason::GuestPaused, shrinks
                                   ? "the VM is paused, so its guest cannot give memory back"
                                   : "the VM is paused, and its guest takes the memory once it runs again"};
}

WriteRecord onSlowGuest(const Situation& at, Record record, Bytes has) {
  const auto seconds = at.limits.guest.count();
  if (at.vmi.paused) blame(record.resize, pausedGuest(has > record.resize.to.guest));
  if (has > record.resize.to.guest) {
    return fallBack(
        at, std::move(record),
        {Reason::GuestKeptMemory, fmt::format("the guest still had {} after {} s", has, seconds)});
  }
  // A migration would not help, and the memory arrives when a driver does: so the pod keeps the room for it.
  const char* cause = has > record.resize.from.guest
                          ? "it has stopped part of the way, as when QEMU cannot pin more, and goes on trying"
                          : "it needs a virtio-mem driver, and gets the rest when it has one";
  blame(record.resize, {Reason::GuestDidNotAccept,
                        fmt::format("the guest had only {} after {} s; {}", has, seconds, cause)});
  return enterPhase(std::move(record), Resize::Phase::Recording, at.observed.now);
}

ResizeStep changeGuest(const Situation& at, Record record) {
  const std::optional<api::OrderResult> answer = record.answer() ? record.result : std::nullopt;
  if (answer && answer->state == Answer::Done) {
    if (lowersPod(record.resize, at.pod.compute)) return lowerPodIfItFits(at, std::move(record), *answer);
    return enterPhase(std::move(record), Resize::Phase::Recording, at.observed.now);
  }
  if (answer && answer->state == Answer::Asked) {
    if (!isLate(at, record, at.limits.guest)) return waitUntilLate(record, at.limits.guest);
    return onSlowGuest(at, std::move(record), answer->guest.value_or(Bytes()));
  }
  const bool refused = answer && answer->state == Answer::Refused;
  if (!refused && !isLate(at, record, at.limits.agent)) return waitUntilLate(record, at.limits.agent);
  if (at.vmi.paused && answer && answer->reason == Reason::GuestUseUnknown)
    blame(record.resize, pausedGuest(true));
  return fallBack(
      at, std::move(record),
      answer ? Obstacle{answer->reason, answer->message}
             : Obstacle{Reason::AgentSilent, fmt::format("the agent on {} did not answer within {} s",
                                                         at.pod.node, at.limits.agent.count())});
}

ResizeStep shrinkPod(const Situation& at, Record record) {
  auto move = movePod(at, record, record.resize.podAfter);
  if (auto* step = std::get_if<ResizeStep>(&move)) return std::move(*step);
  if (auto* cause = std::get_if<Obstacle>(&move)) return keepPod(at, std::move(record), std::move(*cause));
  return enterPhase(std::move(record), Resize::Phase::Recording, at.observed.now);
}

ResizeStep recordResult(const Situation& at, Record record) {
  const api::Instance& vmi = at.vmi;
  Resize& resize = record.resize;
  record.pod.overheadGrowth = resize.to.overheadGrowth;
  const bool adopting = vmi.hold == api::Hold::Adopting;
  const bool inStatus = vmi.guestRequested == resize.to.guest && vmi.socketsPlugged == resize.to.sockets &&
                        (vmi.memoryPending() || !vmi.memoryChanging) &&
                        (vmi.cpuPending() || !vmi.cpuChanging);
  if (inStatus && !adopting) {
    resize.guestInDoubt = false;
    const bool failed = !resize.reason.empty();
    if (!failed) resize.message = describeChange(resize);
    return enterPhase(std::move(record), failed ? Resize::Phase::Failed : Resize::Phase::Resized,
                      at.observed.now);
  }
  if (isLate(at, record, at.limits.agent)) {
    // KubeVirt may evict a VMI whose status differs from its spec, so the status goes back first.
    const bool mayWait = isInPlaceOnly(vmi, at.env) || !isLate(at, record, 4 * at.limits.agent);
    if (adopting && mayWait) return Commit{vmi.guest(), resize.to.sockets};
    return giveUp(at, std::move(record),
                  {Reason::NotRecorded, "the webhook or virt-controller did not record the new size"});
  }
  // The condition shows that virt-controller's write missed the webhook. Without it, it writes again.
  if (adopting && vmi.memoryChanging) return Commit{resize.to.guest, resize.to.sockets, true};
  if (adopting) return waitUntilLate(record, at.limits.agent);
  const bool isAhead = resize.to.guest != vmi.guest() || resize.to.sockets > vmi.spec.cpu.sockets;
  return Commit{resize.to.guest, resize.to.sockets, !vmi.memoryPending() && isAhead};
}

}  // namespace

WriteRecord enterPhase(Record record, Resize::Phase phase, std::chrono::sys_seconds now) {
  record.resize.phase = phase;
  record.resize.since = now;
  if (phase != Resize::Phase::ChangingGuest) record.order.reset();
  return {std::move(record)};
}

WriteRecord giveUp(const Situation& at, Record record, Obstacle cause) {
  const api::Instance& vmi = at.vmi;
  const bool migrates =
      vmi.pending() && vmi.migratable && (at.env.kubevirt->updatesByMigration || vmi.migrating);
  const bool isBeforeOrder = record.resize.phase == Resize::Phase::GrowingPod && !record.order;
  const bool onlyGrew = !isBeforeOrder && !isShrinking(record.resize);
  // virt-handler sets the memory of a domain that has migrated for it.
  if (migrates && vmi.memoryPending() && onlyGrew) record.resize.guestInDoubt = false;
  blame(record.resize, std::move(cause));
  return enterPhase(std::move(record), migrates ? Resize::Phase::HandedOver : Resize::Phase::NeedsRestart,
                    at.observed.now);
}

ResizeStep advanceResize(const Situation& at, Record record) {
  if (at.isKubeVirts()) {
    // It is KubeVirt's size that counts from here on.
    record.resize.asked.guest = at.vmi.guest();
    record.resize.asked.sockets = at.vmi.spec.cpu.sockets;
    return giveUp(at, std::move(record), {Reason::NotHeld, "the hold was taken away"});
  }
  switch (record.resize.phase) {
    case Resize::Phase::GrowingPod: return growPod(at, std::move(record));
    case Resize::Phase::ChangingGuest: return changeGuest(at, std::move(record));
    case Resize::Phase::ShrinkingPod: return shrinkPod(at, std::move(record));
    default: return recordResult(at, std::move(record));
  }
}

}  // namespace vmfit::resize
