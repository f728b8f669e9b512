#include <algorithm>

#include "core/resize/desired_size.h"
#include "core/resize/migration_target.h"
#include "core/resize/pod_size.h"
#include "core/resize/rendered_size.h"
#include "core/resize/situation.h"

namespace vmfit::resize {
namespace {

using api::Record;
using api::RecordedPod;
using api::VmSize;

/// What is left of an earlier VMI of this name counts for nothing.
const Record* recordOf(const Situation& at) {
  const auto& record = at.observed.record;
  return record && record->instanceUid == at.vmi.uid ? &*record : nullptr;
}

bool isAboutThisPod(const Record* record, const Situation& at) {
  return record && record->pod.uid == at.pod.uid;
}

std::string requestOf(const Situation& at) { return requestFor(at.vmi, at.observed.machine); }

VmSize wantedSize(const Situation& at, Bytes guest, const VmSize& from,
                  std::optional<std::int64_t> sockets = {}) {
  VmSize size = sizeWith(at.vmi, guest, at.env, sockets);
  if (inPlaceFor(at.vmi.ns, at.env).shrink) return size;
  // Only a pod that was made with room for KubeVirt's own shrink comes down, to what it had beside that.
  const Bytes room = api::ledgerOf(at.pod.annotations).value_or(api::Ledger()).growthOf(api::kGuestShare);
  const Bytes least = room.isZero() ? from.overheadGrowth : at.pod.growthAtCreation - room;
  size.overheadGrowth = std::max(size.overheadGrowth, std::min(least, from.overheadGrowth));
  return size;
}

/// A hand-over leaves it to a migration to settle the guest, and in the same pod there has been none.
bool leftGuestInDoubt(const Record& earlier, const Situation& at) {
  const api::Resize& resize = earlier.resize;
  // In a growth, or on the way back from a shrink.
  const bool wasGrowing = resize.to.guest > std::min(resize.from.guest, resize.asked.guest);
  return resize.guestInDoubt ||
         (resize.phase == api::Resize::Phase::HandedOver && isAboutThisPod(&earlier, at) && wasGrowing);
}

Record newAttempt(const Situation& at, const RecordedPod& pod, const VmSize& to) {
  const VmSize from = presentSize(at.vmi, pod);
  const Record* earlier = recordOf(at);
  const api::Resources base = baseResources(at.observed, at.pod, at.env);
  Record record = at.observed.record.value_or(Record{.ns = at.vmi.ns, .name = at.vmi.name});
  record.instanceUid = at.vmi.uid;
  record.pod = pod;
  record.order.reset();
  record.resize = {.from = from,
                   .asked = to,
                   .to = to,
                   .request = requestOf(at),
                   .podBefore = base,
                   .podAfter = resourcesAfter(at.vmi, base, record.pod, from, to, at.env),
                   .guestInDoubt = earlier && leftGuestInDoubt(*earlier, at)};
  return record;
}

Obstacle causeOfMissingHold(const Situation& at) {
  const Record* earlier = recordOf(at);
  if (earlier && !earlier->resize.isOver() && !isAboutThisPod(earlier, at)) return migratedMidway();
  return {Reason::NotHeld, "vmfit was away at the time of the edit, or another migration was due"};
}

WriteRecord begin(const Situation& at, const RecordedPod& pod, const VmSize& to) {
  Record record = newAttempt(at, pod, to);
  std::optional<Obstacle> obstacle = inPlaceObstacle(at.vmi, record.resize.from, to, at.env);
  if (!obstacle) obstacle = podObstacle(at.vmi, at.pod, to, record.resize.podAfter, at.env);
  if (!obstacle && at.isKubeVirts()) obstacle = causeOfMissingHold(at);
  if (obstacle) return giveUp(at, std::move(record), std::move(*obstacle));
  return enterPhase(std::move(record), api::Resize::Phase::GrowingPod, at.observed.now);
}

bool endedBadly(const api::Resize& resize) {
  return resize.isOver() && resize.phase != api::Resize::Phase::Resized;
}

/// A request that has failed is not tried again until the VM is edited, or runs in another pod.
bool hasFailed(const Situation& at, const VmSize& wanted) {
  const Record* record = recordOf(at);
  return isAboutThisPod(record, at) && endedBadly(record->resize) && record->resize.asked == wanted &&
         record->resize.request == requestOf(at);
}

/// Says once why a resize is left to KubeVirt.
std::optional<WriteRecord> noteHandOver(const Situation& at, const RecordedPod& pod, const VmSize& to) {
  const Record* record = recordOf(at);
  const bool noted = record && endedBadly(record->resize) && record->resize.asked.guest == to.guest &&
                     record->resize.asked.sockets == to.sockets;
  if (noted || !inPlaceFor(at.vmi.ns, at.env).guest) return std::nullopt;
  return begin(at, pod, to);
}

/// Whether the pod has room that an attempt left unused, or lacks what the webhook or KubeVirt was to give
/// it.
bool podIsOffSize(const Situation& at, const RecordedPod& pod, const VmSize& size) {
  const Record* record = recordOf(at);
  const bool mended = isAboutThisPod(record, at) && !endedBadly(record->resize);
  const api::Resources base = baseResources(at.observed, at.pod, at.env);
  const auto lacksSome = [&] { return at.pod.missedByWebhook || wasMadeForLess(at.vmi, at.pod, at.env); };
  if (base == settledResources(at.pod) && (mended || !lacksSome())) return false;
  return inPlaceFor(at.vmi.ns, at.env).overhead &&
         resourcesAfter(at.vmi, base, pod, size, size, at.env) != settledResources(at.pod);
}

std::optional<WriteRecord> beginIfDue(const Situation& at) {
  const api::Instance& vmi = at.vmi;
  const Record* record = recordOf(at);
  const RecordedPod pod = recordedPod(at.observed, at.pod, at.env);
  const VmSize from = presentSize(vmi, pod);
  VmSize to = wantedSize(at, vmi.guest(), from);
  if (at.isKubeVirts()) {
    if (to.guest < from.guest) to.overheadGrowth = from.overheadGrowth;  // the target's room is no overhead
    return noteHandOver(at, pod, to);
  }

  const auto guest = guestWantedByMachine(at.observed, at.env);
  if (const auto sockets = socketsWantedByMachine(at.observed, at.env); guest || sockets) {
    const VmSize all = wantedSize(at, guest.value_or(vmi.guest()), from, sockets);
    if (hasFailed(at, all)) return std::nullopt;
    // Memory that cannot change does not stand in the way of what can.
    const bool failedBefore =
        record && hasFailed(at, record->resize.asked) && record->resize.asked.guest == all.guest;
    const bool overheadFirst = failedBefore && to.overheadGrowth - guestShareOf(vmi) > from.overheadGrowth &&
                               !record->resize.guestInDoubt;
    if (to == from || (!overheadFirst && !inPlaceObstacle(vmi, from, all, at.env))) to = all;
  }
  const bool unfinished = record && (record->resize.guestInDoubt || !record->resize.isOver());
  const bool strayCondition = (record || isOurs(vmi.hold)) && (vmi.memoryChanging || vmi.cpuChanging);
  const bool due = to != from || unfinished || strayCondition || podIsOffSize(at, pod, from);
  if (!due || hasFailed(at, to)) return std::nullopt;
  return begin(at, pod, to);
}

/// Until its condition stands, virt-controller may pass on another edit, or add the condition after the
/// commit.
bool awaitsCondition(const api::Instance& vmi) {
  return vmi.hold == api::Hold::Resizing &&
         ((vmi.memoryPending() && !vmi.memoryChanging) || (vmi.cpuPending() && !vmi.cpuChanging));
}

/// Takes back what the last attempt has left, and then waits.
ResizeStep tidyUp(const Situation& at, Wait wait) {
  const Record* record = recordOf(at);
  // A size that the kubelet has deferred still counts against the quota, which a migration needs.
  if (isAboutThisPod(record, at) && at.pod.isTurnedDown() && !at.observed.podRefusal) {
    const api::Resources former = atLeast(record->resize.podBefore, settledResources(at.pod));
    if (at.pod.compute == atLeast(record->resize.podAfter, former) && former != at.pod.compute)
      return ResizePod{at.pod.name, former};
  }
  if (isOurs(at.vmi.hold)) return ReleaseHold{};
  return wait;
}

}  // namespace

ResizeStep startResize(const Situation& at) {
  if (!at.observed.served) return tidyUp(at, {});
  // Left by an attempt that has given up. The spec may still change under it, so nothing starts from there.
  if (at.vmi.hold == api::Hold::Adopting) return ReleaseHold{};
  const auto revised = revisedAnnotations(at.observed, at.env);
  if (revised && *revised) return WriteLedger{**revised};
  if (awaitsCondition(at.vmi)) return Wait{.busy = true};
  if (auto write = beginIfDue(at)) return std::move(*write);
  return tidyUp(at, {.warning = revised ? "" : revised.error().message,
                     .shrinkUnmet = wantsShrinkInPlace(at.observed, at.env)});
}

}  // namespace vmfit::resize
