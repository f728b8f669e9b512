#include "core/cluster/nodes.h"

#include <algorithm>

#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::cluster {
namespace {

using api::ResourceList;

bool lacks(const api::Node& node, const ResourceList::Entry& request) {
  const auto& [name, quantity] = request;
  if (const auto offered = node.allocatable.get(name)) return quantity > *offered;
  // A Node written by hand rarely lists KubeVirt's own devices, and a real one that runs VMs always does.
  return sizing::isHugepages(name) ||
         (api::isExtendedResource(name) && !name.starts_with("devices.kubevirt.io/"));
}

}  // namespace

bool isSelected(const api::Node& node, const api::PodSpec& pod) {
  return !node.unschedulable && std::ranges::all_of(pod.nodeSelector.entries, [&](const auto& wanted) {
    const auto& [key, value] = wanted;
    if (const std::string* label = node.labels.find(key)) return *label == value;
    // Only a Node written by hand lacks the kubelet's labels, and then KubeVirt's too.
    const bool byKubeVirt =
        key == "kubernetes.io/arch" || key == "kubevirt.io/schedulable" || key == "cpumanager";
    return byKubeVirt && !node.labels.contains("kubernetes.io/os");
  });
}

bool holds(const api::Node& node, const ResourceList& requests) {
  return std::ranges::none_of(requests, [&](const auto& request) { return lacks(node, request); });
}

Shortages shortagesOn(const api::Node& node, const ResourceList& requests) {
  Shortages shortages;
  for (const auto& request : requests) {
    const auto& [name, quantity] = request;
    if (lacks(node, request)) shortages.push_back({name, quantity, {}, node.allocatable.getOrZero(name)});
  }
  return shortages;
}

NodeRoom roomOnNodes(const api::PodSpec& pod, std::span<const api::Node> nodes) {
  ResourceList requests = sizing::podTotals(pod).requests;
  requests.set("pods", Quantity::of(1));
  NodeRoom room;
  for (const api::Node& node : nodes) {
    if (!isSelected(node, pod)) continue;
    ++room.nodes;
    std::int64_t pods = holds(node, requests) ? INT32_MAX : 0;
    for (const auto& [name, each] : requests) {
      const auto offered = node.allocatable.get(name);
      if (!offered || each.isZero()) continue;
      // The scheduler counts CPU in thousandths, and all else in whole units.
      pods = std::min(pods, name == api::kCpu ? offered->milliValue() / each.milliValue()
                                              : offered->value() / each.value());
    }
    room.pods += pods;
  }
  return room;
}

}  // namespace vmfit::cluster
