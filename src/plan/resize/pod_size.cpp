#include "plan/resize/pod_size.h"

#include <algorithm>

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

Resources surplusOver(const Resources& has, const Resources& predicted) {
  return eachChanged(has, [&](const Quantity& value, Side side, std::string_view name) {
    return std::max(value - (predicted.*side).getOrZero(name), Quantity());
  });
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

}  // namespace vmfit::plan
