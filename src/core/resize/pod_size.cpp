#include "core/resize/pod_size.h"

#include <algorithm>

#include "core/resize/rendered_size.h"
#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/hotplug.h"
#include "core/sizing/kubevirt/overhead.h"
#include "core/sizing/kubevirt/vm_sizing.h"

namespace vmfit::resize {
namespace {

using api::Resources;
using Side = api::ResourceList Resources::*;

/// Replaces each value with `change(value, side, name)`.
template <typename Change>
Resources eachChanged(const Resources& resources, const Change& change) {
  Resources changed;
  for (const Side side : {&Resources::requests, &Resources::limits}) {
    for (const auto& [name, value] : resources.*side) (changed.*side).set(name, change(value, side, name));
  }
  return changed;
}

Resources surplusOver(const Resources& has, const Resources& predicted) {
  return eachChanged(has, [&](const Quantity& value, Side side, std::string_view name) {
    return std::max(value - (predicted.*side).getOrZero(name), Quantity());
  });
}

Resources withMemoryAtMost(const Resources& resources, const Resources& ceiling) {
  return eachChanged(resources, [&](const Quantity& value, Side side, std::string_view name) {
    return name == api::kMemory ? std::min(value, (ceiling.*side).get(name).value_or(value)) : value;
  });
}

}  // namespace

Resources computeAt(const api::Instance& vmi, const api::VmSize& size, const sizing::Environment& env) {
  api::Vm vm{
      .spec = sizing::withSize(vmi.spec, size.guest, size.sockets, env), .bare = true, .admitted = true};
  api::Ledger ledger = api::ledgerOf(vm.spec.annotations).value_or(api::Ledger());
  ledger.growth = {{"growth", size.overheadGrowth}};
  vm.spec.annotations.set(api::kLedgerAnnotation, toJson(ledger));
  const auto sized = sizing::sizeVm(vm, vmi.ns, env);
  // An admitted VMI is never refused.
  if (!sized) throw Overflow();
  return api::cpuAndMemoryOf(sized->compute());
}

Resources withSurplus(const Resources& predicted, const Resources& surplus, const Resources& present) {
  return eachChanged(present, [&](const Quantity& value, Side side, std::string_view name) {
    const auto base = (predicted.*side).get(name);
    return base ? *base + (surplus.*side).getOrZero(name) : value;
  });
}

Resources atLeast(const Resources& resources, const Resources& floor) {
  return eachChanged(resources, [&](const Quantity& value, Side side, std::string_view name) {
    return std::max(value, (floor.*side).getOrZero(name));
  });
}

api::PodSpec withCompute(api::PodSpec pod, const Resources& compute) {
  api::Container* container = pod.find(api::kComputeContainer);
  if (!container) return pod;
  for (const Side side : {&Resources::requests, &Resources::limits}) {
    for (const auto& [name, value] : compute.*side) (container->resources.*side).set(name, value);
  }
  return pod;
}

const Resources& settledResources(const api::Launcher& pod) {
  return pod.isTurnedDown() && pod.inForce ? *pod.inForce : pod.compute;
}

api::VmSize presentSize(const api::Instance& vmi, const api::RecordedPod& recorded) {
  return {vmi.guestRequested, vmi.socketsPlugged, recorded.overheadGrowth};
}

api::RecordedPod recordedPod(const Observed& observed, const api::Launcher& pod,
                             const sizing::Environment& env) {
  if (observed.record && observed.record->pod.uid == pod.uid) return observed.record->pod;
  const api::Instance& vmi = observed.vmi;
  const Resources& has = settledResources(pod);
  api::VmSize size = renderedSize(observed, pod, env);
  // A tenant can write the pod's copy of the ledger, and the webhook may have missed the pod: only what it
  // has counts.
  const Bytes beyond = surplusOver(has, computeAt(vmi, size, env)).requests.getOrZero(api::kMemory).bytes();
  size.overheadGrowth = std::min(pod.growthAtCreation, beyond);
  return {pod.name, pod.uid, surplusOver(has, computeAt(vmi, size, env)), size.overheadGrowth};
}

Resources baseResources(const Observed& observed, const api::Launcher& pod, const sizing::Environment& env) {
  const api::Instance& vmi = observed.vmi;
  const Resources& has = settledResources(pod);
  const auto atPresentSize = [&] {
    const api::RecordedPod recorded = recordedPod(observed, pod, env);
    return withMemoryAtMost(
        has, withSurplus(computeAt(vmi, presentSize(vmi, recorded), env), recorded.surplus, has));
  };
  if (!observed.record || observed.record->pod.uid != pod.uid)
    return renderedSize(observed, pod, env).guest <= vmi.guestRequested ? has : atPresentSize();
  const api::Resize& last = observed.record->resize;
  if (last.phase == api::Resize::Phase::Resized) return has;
  // virt-handler has since plugged the memory, at the end of the migration into this pod.
  if (last.phase == api::Resize::Phase::HandedOver && vmi.guestRequested > last.from.guest)
    return atPresentSize();
  // An attempt that has failed still ends with a size recorded. One that was given up does not.
  return withMemoryAtMost(has, last.phase == api::Resize::Phase::Failed ? last.podAfter : last.podBefore);
}

Resources resourcesAfter(const api::Instance& vmi, const Resources& present, const api::RecordedPod& recorded,
                         const api::VmSize& from, const api::VmSize& to, const sizing::Environment& env) {
  // Only memory ever comes down, and only when that was asked for.
  Resources floor = present;
  if (to.guest < from.guest || to.overheadGrowth < from.overheadGrowth) {
    floor.requests.erase(api::kMemory);
    floor.limits.erase(api::kMemory);
  }
  Resources after = atLeast(withSurplus(computeAt(vmi, to, env), recorded.surplus, present), floor);

  // More overhead also lifts a limit that the engine does not predict, such as one from a LimitRange that has
  // since changed. By no more than the request rises, so that a repeated attempt does not add it twice.
  const Quantity rise =
      std::min<Quantity>(to.overheadGrowth - from.overheadGrowth,
                         after.requests.getOrZero(api::kMemory) - present.requests.getOrZero(api::kMemory));
  if (rise <= Quantity()) return after;
  return atLeast(after, {.limits = {{api::kMemory, present.limits.getOrZero(api::kMemory) + rise}}});
}

std::optional<Obstacle> podObstacle(const api::Instance& vmi, const api::Launcher& pod, const api::VmSize& to,
                                    const Resources& compute, const sizing::Environment& env) {
  // A limit from a LimitRange or from another webhook does not follow the guest.
  if (const auto limit = compute.limits.get(api::kMemory); limit && to.guest > vmi.guestRequested) {
    const Bytes overhead =
        sumOf(sizing::launcherOverhead(sizing::withSize(vmi.spec, to.guest, to.sockets, env), env));
    if (limit->bytes() < to.guest + overhead) {
      return Obstacle{
          Reason::LimitTooLow,
          fmt::format("its pod's memory limit would be {}, too little for that guest and {} of overhead",
                      limit->bytes(), overhead)};
    }
  }
  if (compute == settledResources(pod)) return std::nullopt;
  // A resize is defaulted like a new pod, and a limit that it gains can never be removed.
  api::PodSpec defaulted = pod.spec;
  for (const auto& filled : sizing::applyLimitRangeDefaults(defaulted, env.context->in(vmi.ns).limitRanges)) {
    if (!filled.isLimit) continue;
    return Obstacle{
        Reason::LimitRangeDefault,
        fmt::format("the LimitRange {} is newer than its pod, and would limit the {} of {} to {}",
                    filled.range->meta.ref.name, filled.resource, filled.container, filled.value)};
  }
  if (!pod.inForce) return Obstacle{Reason::PodResizeUnsupported, "the kubelet does not resize pods"};
  const sizing::QosClass is = sizing::qosClassOf(pod.spec);
  const sizing::QosClass wouldBe = sizing::qosClassOf(withCompute(pod.spec, compute));
  if (is == wouldBe) return std::nullopt;
  return Obstacle{Reason::QosChange,
                  fmt::format("its pod would change from {} to {}", nameOf(is), nameOf(wouldBe))};
}

}  // namespace vmfit::resize
