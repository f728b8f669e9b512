#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/api/limit_range.h"
#include "core/api/pod.h"

namespace vmfit::sizing {

enum class HelperPod : std::uint8_t {
  Launcher,  ///< Or a migration target. All but `compute` are helpers, and the QoS class must stay.
  Other,     ///< A hotplug attachment, export or CDI pod: helpers throughout.
};

struct HelperChange {
  std::string container;
  std::string resource;
  bool isLimit = false;
  std::optional<Quantity> from;
  Quantity to;

  /// "hotplug-disk: memory request 2M -> 40M".
  std::string describe() const;
};

struct HelperFit {
  std::vector<HelperChange> changes;
  /// Why the pod is still refused after them. Empty if it fits.
  std::vector<std::string> obstacles;
};

/// Changes the helpers of a pod that has all its defaults by the least that satisfies every range. A ratio
/// is met by raising the request, and a memory limit is never lowered. Throws Overflow.
HelperFit fitHelpers(api::PodSpec& pod, HelperPod kind, std::span<const api::LimitRange> ranges);

}  // namespace vmfit::sizing
