#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/pod.h"
#include "core/api/priority_class.h"
#include "core/api/runtime_class.h"

// Like all arithmetic on sizes, the functions in this folder throw Overflow: call them under `checked`.
namespace vmfit::sizing {

/// What the API server does before admission, and again after each webhook's patch: a limit without a
/// request sets the request, at pod level too, and every value is rounded up to a thousandth.
void applyApiDefaults(api::PodSpec& pod);

/// What admission copies from a pod's class: the overhead, unless the pod has one, the node selector and the
/// tolerations.
void applyRuntimeClass(api::PodSpec& pod, const api::RuntimeClass& runtimeClass);

void applyDefaultPriorityClass(api::PodSpec& pod, std::span<const api::PriorityClass> classes);

/// The most that the containers ask for at any one time.
api::Resources containerTotals(const api::PodSpec& pod);
/// With pod-level values in their place: what a LimitRange of type Pod tests.
api::Resources podTotalsWithoutOverhead(const api::PodSpec& pod);
/// With the overhead: what the scheduler and quotas count.
api::Resources podTotals(const api::PodSpec& pod);

bool hasPodLevelResources(const api::PodSpec& pod);

enum class QosClass : std::uint8_t { BestEffort, Burstable, Guaranteed };

QosClass qosClassOf(const api::PodSpec& pod);
std::string_view nameOf(QosClass qos);

/// The kubelet's memory limit on the pod's cgroup. There is none if any container is unlimited.
std::optional<Bytes> podCgroupMemoryLimit(const api::PodSpec& pod);

/// Why the API server would refuse these resources as invalid. For a pod that has its defaults.
std::vector<std::string> validationErrors(const api::PodSpec& pod);

inline bool isHugepages(std::string_view resource) { return resource.starts_with(api::kHugepagesPrefix); }

/// Ordinary memory and hugepages.
Bytes ramIn(const api::ResourceList& list);

}  // namespace vmfit::sizing
