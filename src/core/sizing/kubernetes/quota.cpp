#include "core/sizing/kubernetes/quota.h"

#include <algorithm>

#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::sizing {
namespace {

using api::kCpu;
using api::kMemory;
using api::PodSpec;
using api::Quota;
using api::ResourceList;
using api::Resources;

/// The value of a pod that a quota key counts.
struct Counted {
  ResourceList Resources::* side;
  std::string_view resource;
};

std::optional<Counted> countedBy(std::string_view key) {
  const auto drop = [&](std::string_view prefix) {
    if (!key.starts_with(prefix)) return false;
    key.remove_prefix(prefix.size());
    return true;
  };
  const bool limits = drop("limits.");
  const bool requests = !limits && drop("requests.");
  // Hugepages and devices are counted by request alone, and devices only under that prefix.
  const bool counts = key == kCpu || key == kMemory || key == api::kEphemeralStorage ||
                      (!limits && isHugepages(key)) || (requests && api::isExtendedResource(key));
  if (!counts) return std::nullopt;
  return Counted{limits ? &Resources::limits : &Resources::requests, key};
}

bool matches(const Quota::Scope& scope, const PodSpec& pod) {
  using Name = Quota::Scope::Name;
  switch (scope.name) {
    case Name::Terminating: return pod.hasDeadline;
    case Name::NotTerminating: return !pod.hasDeadline;
    case Name::BestEffort: return qosClassOf(pod) == QosClass::BestEffort;
    case Name::NotBestEffort: return qosClassOf(pod) != QosClass::BestEffort;
    case Name::PriorityClass:
      return scope.requirement.accepts(pod.priorityClass.empty() ? nullptr : &pod.priorityClass);
    case Name::CrossNamespacePodAffinity: return pod.hasCrossNamespaceAffinity;
    case Name::VolumeAttributesClass: return false;
  }
  return false;
}

}  // namespace

bool inScope(const Quota& quota, const PodSpec& pod) {
  return std::ranges::all_of(quota.scopes, [&](const auto& scope) { return matches(scope, pod); });
}

std::optional<Quantity> quotaCharge(std::string_view key, const Resources& totals) {
  if (key == "pods" || key == "count/pods") return Quantity::of(1);
  const auto counted = countedBy(key);
  return counted ? (totals.*counted->side).get(counted->resource) : std::nullopt;
}

ResourceList quotaCharge(const Quota& quota, const PodSpec& pod) {
  const Resources totals = podTotals(pod);
  ResourceList charge;
  for (const auto& [key, hard] : quota.hard) {
    if (const auto amount = quotaCharge(key, totals)) charge.set(key, *amount);
  }
  return charge;
}

std::vector<MissingForQuota> missingForQuota(const Quota& quota, const PodSpec& pod) {
  std::vector<MissingForQuota> missing;
  if (hasPodLevelResources(pod)) return missing;
  for (const auto& [key, hard] : quota.hard) {
    const auto counted = countedBy(key);
    if (!counted || (counted->resource != kCpu && counted->resource != kMemory)) continue;
    std::vector<std::string> containers;
    for (const auto& each : pod.containers) {
      if (!(each.resources.*counted->side).contains(counted->resource)) containers.push_back(each.name);
    }
    std::ranges::sort(containers);
    if (!containers.empty()) missing.push_back({key, std::move(containers)});
  }
  return missing;
}

}  // namespace vmfit::sizing
