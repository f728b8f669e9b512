#include "plan/resize/pod_size.h"

#include <algorithm>

#include "sizing/kubernetes/pod_totals.h"
#include "sizing/kubevirt/hotplug.h"
#include "sizing/kubevirt/vm_sizing.h"

namespace vmfit::plan {
namespace {

using model::Resources;
using Side = model::ResourceList Resources::*;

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

const model::RecordedPod* recordOfPod(const Observed& observed, const model::Launcher& pod) {
  return observed.record && observed.record->pod.uid == pod.uid ? &observed.record->pod : nullptr;
}

}  // namespace

Resources computeAt(const model::Instance& vmi, const model::VmSize& size, const sizing::Environment& env) {
  model::Vm vm{
      .spec = sizing::withSize(vmi.spec, size.guest, size.sockets, env), .bare = true, .admitted = true};
  model::Ledger ledger = model::ledgerOf(vm.spec.annotations).value_or(model::Ledger());
  ledger.growth = {{"growth", size.overheadGrowth}};
  vm.spec.annotations.set(model::kLedgerAnnotation, toJson(ledger));
  const auto sized = sizing::sizeVm(vm, vmi.ns, env);
  // An admitted VMI is never refused.
  if (!sized) throw Overflow();
  return model::cpuAndMemoryOf(sized->compute());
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

model::PodSpec withCompute(model::PodSpec pod, const Resources& compute) {
  model::Container* container = pod.find(sizing::kComputeContainer);
  if (!container) return pod;
  for (const Side side : {&Resources::requests, &Resources::limits}) {
    for (const auto& [name, value] : compute.*side) (container->resources.*side).set(name, value);
  }
  return pod;
}

const Resources& settledResources(const model::Launcher& pod) {
  return pod.isTurnedDown() && pod.inForce ? *pod.inForce : pod.compute;
}

model::VmSize presentSize(const Observed& observed, const model::Launcher& pod) {
  const model::RecordedPod* recorded = recordOfPod(observed, pod);
  return {observed.vmi.guestRequested, observed.vmi.socketsPlugged,
          recorded ? recorded->overheadGrowth : pod.growthAtCreation};
}

model::RecordedPod recordedPod(const Observed& observed, const model::Launcher& pod,
                               const sizing::Environment& env) {
  if (const model::RecordedPod* recorded = recordOfPod(observed, pod)) return *recorded;
  const Resources predicted = computeAt(observed.vmi, presentSize(observed, pod), env);
  return {pod.name, pod.uid, surplusOver(settledResources(pod), predicted), pod.growthAtCreation};
}

Resources resourcesAfter(const model::Instance& vmi, const model::Launcher& pod,
                         const model::RecordedPod& recorded, const model::VmSize& from,
                         const model::VmSize& to, const sizing::Environment& env) {
  // Only memory ever comes down, and only when that was asked for.
  Resources floor = settledResources(pod);
  if (to.guest < from.guest || to.overheadGrowth < from.overheadGrowth) {
    floor.requests.erase(model::kMemory);
    floor.limits.erase(model::kMemory);
  }
  return atLeast(withSurplus(computeAt(vmi, to, env), recorded.surplus, settledResources(pod)), floor);
}

std::optional<Cause> podObstacle(const model::Launcher& pod, const Resources& compute) {
  if (compute == settledResources(pod)) return std::nullopt;
  if (!pod.inForce) return Cause{"PodResizeUnsupported", "the kubelet does not resize pods"};
  const sizing::QosClass is = sizing::qosClassOf(pod.spec);
  const sizing::QosClass wouldBe = sizing::qosClassOf(withCompute(pod.spec, compute));
  if (is == wouldBe) return std::nullopt;
  return Cause{"QosChange", fmt::format("its pod would change from {} to {}", nameOf(is), nameOf(wouldBe))};
}

}  // namespace vmfit::plan
