#include <algorithm>

#include "core/base/text.h"
#include "core/rules/fixes.h"
#include "core/rules/pod_rules.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::rules {
namespace {

using api::describeAmount;
using api::ResourceList;

bool lacks(const api::Node& node, const ResourceList::Entry& request) {
  const auto& [name, quantity] = request;
  if (const auto offered = node.allocatable.get(name)) return quantity > *offered;
  // A Node written by hand rarely lists KubeVirt's own devices, and a real one that runs VMs always does.
  return sizing::isHugepages(name) ||
         (api::isExtendedResource(name) && !name.starts_with("devices.kubevirt.io/"));
}

bool holds(const api::Node& node, const ResourceList& requests) {
  return std::ranges::none_of(requests, [&](const auto& request) { return lacks(node, request); });
}

/// Of nodes that are all too small, the one to name has the pod's devices, and then the most memory.
std::pair<bool, Quantity> closenessOf(const api::Node& node, const ResourceList& requests) {
  const bool hasDevices = std::ranges::none_of(requests, [&](const auto& request) {
    return api::isExtendedResource(request.first) && lacks(node, request);
  });
  return {hasDevices, node.allocatable.getOrZero(api::kMemory)};
}

std::string describeShortage(const api::Node& node, const ResourceList& requests) {
  std::vector<std::string> parts;
  for (const auto& request : requests) {
    const auto& [name, quantity] = request;
    if (!lacks(node, request)) continue;
    parts.push_back(fmt::format("{} {} of {} allocatable", name, describeAmount(name, quantity),
                                describeAmount(name, node.allocatable.getOrZero(name))));
  }
  return joined(parts);
}

bool selects(const api::Labels& selector, const api::Node& node) {
  return !node.unschedulable && std::ranges::all_of(selector.entries, [&](const auto& wanted) {
    const auto& [key, value] = wanted;
    if (const std::string* label = node.labels.find(key)) return *label == value;
    // Only a Node written by hand lacks the kubelet's labels, and then KubeVirt's too.
    const bool byKubeVirt =
        key == "kubernetes.io/arch" || key == "kubevirt.io/schedulable" || key == "cpumanager";
    return byKubeVirt && !node.labels.contains("kubernetes.io/os");
  });
}

}  // namespace

void checkNodes(Subject& subject, const RequiredPod& required) {
  if (subject.env.context->nodes().empty()) return;
  const ResourceList requests = sizing::podTotals(required.pod).requests;
  const std::size_t needed = required.phase == Phase::Migration ? 2 : 1;
  std::size_t fitting = 0;
  const api::Node* closest = nullptr;
  for (const api::Node& node : subject.env.context->nodes()) {
    if (!selects(required.pod.nodeSelector, node)) continue;
    if (holds(node, requests)) {
      if (++fitting == needed) return;
    } else if (!closest || closenessOf(node, requests) > closenessOf(*closest, requests)) {
      closest = &node;
    }
  }
  if (!closest) {
    if (required.phase != Phase::Start) return;
    subject.report(
        Rule::NodeTooSmall, Severity::Note, required.phase, required.line,
        fmt::format(
            "{} selects none of the known nodes that are schedulable, so its size was not compared with any",
            required.what),
        "check its nodeSelector and architecture, and that a node has the CPU manager for dedicated CPUs");
    return;
  }
  std::string fix = "add a node with that much allocatable";
  const auto fits = [&](const api::PodSpec& pod) { return holds(*closest, sizing::podTotals(pod).requests); };
  if (const auto smaller = required.phase == Phase::Hotplug ? std::nullopt : smallerGuestFix(subject, fits))
    fix += "; or " + *smaller;
  subject.report(
      Rule::NodeTooSmall, required.severity, required.phase, required.line,
      fmt::format("no {}node can hold {}: on {}, the closest, it needs {}", fitting > 0 ? "second " : "",
                  required.what, closest->meta.ref.name, describeShortage(*closest, requests)),
      std::move(fix));
}

NodeRoom roomOnNodes(const api::PodSpec& pod, std::span<const api::Node> nodes) {
  ResourceList requests = sizing::podTotals(pod).requests;
  requests.set("pods", Quantity::of(1));
  NodeRoom room;
  for (const api::Node& node : nodes) {
    if (!selects(pod.nodeSelector, node)) continue;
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

}  // namespace vmfit::rules
