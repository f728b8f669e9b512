#include <algorithm>

#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::sizing {
namespace {

using api::Container;
using api::kCpu;
using api::kMemory;
using api::PodSpec;
using api::Resources;
using Errors = std::vector<std::string>;

bool canOvercommit(std::string_view name) {
  const bool native = !api::isExtendedResource(name) || name.find("kubernetes.io/") != std::string_view::npos;
  return native && !isHugepages(name);
}

bool isWholePages(std::string_view name, const Quantity& quantity) {
  const auto page = Quantity::parse(name.substr(api::kHugepagesPrefix.size()));
  return page && page->isWhole() && page->value() > 0 && quantity.bytes().isMultipleOf(page->bytes());
}

Errors problemsOf(const Resources& resources) {
  Errors problems;
  bool hugepages = false;
  for (const auto& [name, request] : resources.requests) {
    const auto limit = resources.limits.get(name);
    if (canOvercommit(name)) {
      if (limit && request > *limit) {
        problems.push_back(
            fmt::format("the {} request of {} is above its limit of {}", name, request, *limit));
      }
      continue;
    }
    if (limit != request) {
      problems.push_back(fmt::format("the {} request of {} needs an equal limit", name, request));
    }
    hugepages = hugepages || isHugepages(name);
    if (isHugepages(name) ? !isWholePages(name, request) : !request.isWhole()) {
      problems.push_back(fmt::format("{} of {} is not a whole number of them", request, name));
    }
  }
  // After defaulting, whatever has a limit has a request.
  if (hugepages && !resources.requests.contains(kCpu) && !resources.requests.contains(kMemory)) {
    problems.emplace_back("hugepages need a cpu or memory value beside them");
  }
  return problems;
}

void validatePodLevel(const PodSpec& pod, Errors& errors) {
  const auto add = [&](const std::string& problem) { errors.push_back("spec.resources: " + problem); };
  std::ranges::for_each(problemsOf(pod.podLevel), add);
  const Resources containers = containerTotals(pod);
  for (const auto& [name, request] : pod.podLevel.requests) {
    const Quantity total = containers.requests.getOrZero(name);
    if (name != kCpu && name != kMemory && !isHugepages(name)) {
      add(fmt::format("{} cannot be set for a whole pod", name));
    } else if (total > request) {
      add(fmt::format("the {} request of {} is below the containers' total of {}", name, request, total));
    }
  }
  for (const Container& container : pod.containers) {
    if (container.role != Container::Role::App) continue;  // the API server tests no others
    for (const auto& [name, limit] : container.resources.limits) {
      const auto podLimit = pod.podLevel.limits.get(name);
      if (!podLimit || limit <= *podLimit) continue;
      add(fmt::format("the {} limit of {} is below container {}'s {}", name, *podLimit, container.name,
                      limit));
    }
  }
}

}  // namespace

std::vector<std::string> validationErrors(const PodSpec& pod) {
  Errors errors;
  for (const Container& container : pod.containers) {
    for (const auto& problem : problemsOf(container.resources)) {
      errors.push_back(fmt::format("container {}: {}", container.name, problem));
    }
  }
  if (hasPodLevelResources(pod)) validatePodLevel(pod, errors);
  return errors;
}

}  // namespace vmfit::sizing
