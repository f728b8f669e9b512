#include "core/cluster/scheduler/node_traits.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/node_labels.h"

namespace vmfit::cluster {
namespace {

constexpr std::string_view kKubeVirtDevice = "devices.kubevirt.io/";

struct Family {
  std::string_view prefix;
  std::string_view trait;
};

constexpr auto kFamilies = std::to_array<Family>({{sizing::kMachineTypeLabel, "machine type"},
                                                  {sizing::kCpuModelLabel, "CPU model"},
                                                  {sizing::kCpuFeatureLabel, "CPU features"},
                                                  {sizing::kCpuVendorLabel, "CPU vendor"},
                                                  {sizing::kMigrationModelLabel, "CPU model"},
                                                  {sizing::kHypervLabel, "Hyper-V features"},
                                                  {sizing::kTscLabel, "TSC frequency"}});

/// The trait that a missing label leaves unknown; empty if its absence is a fact.
std::string_view unknownTrait(const api::Node& node, std::string_view key) {
  for (const auto& [prefix, trait] : kFamilies) {
    if (key.starts_with(prefix)) return node.labels.hasKeyWithPrefix(prefix) ? "" : trait;
  }
  const bool byKubeVirt =
      key.starts_with("kubevirt.io/") || isAnyOf(key, {"kubernetes.io/arch", "cpumanager"});
  // Only a Node written by hand lacks the kubelet's labels.
  return byKubeVirt && !node.labels.contains("kubernetes.io/os") ? "architecture" : "";
}

const std::string* labelOf(const api::Node& node, std::string_view key) {
  const std::string* value = node.labels.find(key);
  if (value) return value;
  if (key == "kubevirt.io/cpumanager") return node.labels.find("cpumanager");
  return key == api::kHostnameLabel ? &node.meta.ref.name : nullptr;
}

bool comesFromDra(std::string_view resource, const api::Context& context) {
  return std::ranges::count(context.deviceClasses(), resource, &api::DeviceClass::resource) > 0;
}

}  // namespace

Amount capacityOf(const api::Node& node, std::string_view resource, const api::Context& context) {
  if (const auto offered = node.allocatable.get(resource)) return amountOf(resource, *offered);
  if (sizing::isHugepages(resource)) return 0;
  if (!api::isExtendedResource(resource) || comesFromDra(resource, context)) return kUnlimited;
  const auto isKubeVirts = [](const auto& entry) { return entry.first.starts_with(kKubeVirtDevice); };
  return resource.starts_with(kKubeVirtDevice) && std::ranges::none_of(node.allocatable, isKubeVirts)
             ? kUnlimited
             : 0;
}

const std::string* domainOf(const api::Node& node, std::string_view topologyKey) {
  static const std::string wholeCluster;
  return topologyKey.empty() ? &wholeCluster : labelOf(node, topologyKey);
}

bool hasLabel(const api::Node& node, std::string_view key, std::string_view value) {
  const std::string* label = labelOf(node, key);
  return label ? *label == value : !unknownTrait(node, key).empty();
}

bool meets(const api::Node& node, const api::NodeRequirement& requirement) {
  return requirement.accepts(requirement.onName ? &node.meta.ref.name : labelOf(node, requirement.key));
}

bool meets(const api::Node& node, const api::NodeAffinity& affinity) {
  return affinity.empty() || std::ranges::any_of(affinity, [&](const api::NodeTerm& term) {
           return !term.empty() &&
                  std::ranges::all_of(term, [&](const auto& each) { return meets(node, each); });
         });
}

bool isSelected(const api::Node& node, const Pod& pod) {
  return std::ranges::all_of(pod.nodeSelector.entries,
                             [&](const auto& each) { return hasLabel(node, each.first, each.second); }) &&
         meets(node, pod.scheduling.nodeAffinity);
}

const api::Taint& cordonTaint() {
  static const api::Taint taint{"node.kubernetes.io/unschedulable", "", "NoSchedule"};
  return taint;
}

bool tolerates(const Pod& pod, const api::Taint& taint) {
  return std::ranges::any_of(pod.scheduling.tolerations,
                             [&](const auto& each) { return each.tolerates(taint); });
}

std::vector<std::string> assumptionsOf(const Pod& pod, const api::Node& node, const api::Context& context) {
  std::vector<std::string> assumptions;
  std::vector<std::string> traits;
  for (const auto& [key, value] : pod.nodeSelector.entries) {
    const std::string_view trait = labelOf(node, key) ? "" : unknownTrait(node, key);
    if (!trait.empty() && std::ranges::count(traits, trait) == 0) traits.emplace_back(trait);
  }
  if (!traits.empty())
    assumptions.push_back(
        fmt::format("nodes that lack KubeVirt's labels suit every VM in: {}", joined(traits)));
  for (const auto& [resource, amount] : pod.requests) {
    if (!context.deviceClasses().empty() && !node.allocatable.contains(resource) &&
        comesFromDra(resource, context))
      assumptions.push_back(fmt::format("DRA has enough of {}; ResourceSlices are not read", resource));
  }
  const api::Scheduling& scheduling = pod.scheduling;
  if (!scheduling.scheduler.empty())
    assumptions.push_back(fmt::format("the scheduler {} filters like the default one", scheduling.scheduler));
  if (scheduling.hasResourceClaims) assumptions.emplace_back("DRA can meet each resource claim on any node");
  if (scheduling.hasHostPorts) assumptions.emplace_back("host ports are free on any node");
  return assumptions;
}

}  // namespace vmfit::cluster
