#include <algorithm>

#include "core/cluster/nodes.h"
#include "core/rules/resource_fixes.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::rules {
namespace {

using api::ResourceList;

/// Of nodes that are all too small, the one to name has the pod's devices, and then the most memory.
std::pair<bool, Quantity> closenessOf(const api::Node& node, const ResourceList& requests) {
  const bool hasDevices = std::ranges::none_of(cluster::shortagesOn(node, requests), api::isExtendedResource,
                                               &cluster::Shortage::resource);
  return {hasDevices, node.allocatable.getOrZero(api::kMemory)};
}

void reportClosest(Subject& subject, const RequiredPod& required, const api::Node& node, bool oneFits) {
  const auto shortagesFor = [&](const api::PodSpec& pod) {
    return cluster::shortagesOn(node, sizing::podTotals(pod).requests);
  };
  Fix fix = "add a node with that much allocatable";
  if (required.phase != Phase::Hotplug)
    fix = fix.orElse(
        smallerGuestFix(subject, [&](const api::PodSpec& pod) { return shortagesFor(pod).empty(); }));
  const cluster::Shortages shortages = shortagesFor(required.pod);
  Finding& finding =
      subject.report(kNodeTooSmall, required,
                     fmt::format("no {}node can hold {}: on {}, the closest, {}", oneFits ? "second " : "",
                                 required.what, node.meta.ref.name, describe(shortages)),
                     std::move(fix));
  finding.shortOf = node.meta.ref;
  finding.shortages = shortages;
}

/// Whether any node could hold the pod; at a migration, whether a second one could.
void checkNodes(Subject& subject, const RequiredPod& required) {
  if (!required.needsNode || subject.env.context->nodes().empty()) return;
  const ResourceList requests = sizing::podTotals(required.pod).requests;
  const std::size_t needed = required.phase == Phase::Migration ? 2 : 1;
  std::size_t fitting = 0;
  const api::Node* closest = nullptr;
  std::pair<bool, Quantity> closeness;
  for (const api::Node& node : subject.env.context->nodes()) {
    if (!cluster::isSelected(node, required.pod)) continue;
    if (cluster::holds(node, requests)) {
      if (++fitting == needed) return;
    } else if (const auto own = closenessOf(node, requests); !closest || own > closeness) {
      closest = &node;
      closeness = own;
    }
  }
  if (closest) return reportClosest(subject, required, *closest, fitting > 0);
  if (required.phase != Phase::Start) return;
  subject.report(
      kNodeTooSmall, Severity::Note, required.phase, required.line,
      fmt::format(
          "{} selects none of the known nodes that are schedulable, so its size was not compared with any",
          required.what),
      "check its nodeSelector and architecture, and that a node has the CPU manager for dedicated CPUs");
}

}  // namespace

std::vector<Rule> nodeRules() {
  return {
      {.id = kNodeTooSmall,
       .summary = "No node can hold a pod, even when empty",
       .checkPod = checkNodes,
       .causedBy = "Node",
       .liftedBy = "Node"},
  };
}

}  // namespace vmfit::rules
