#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/api/resources.h"

namespace vmfit::cluster {

/// More of one resource is asked of a quota or a node than it has left.
struct Shortage {
  std::string resource;  ///< A quota's key, or a node's resource.
  Quantity requested;
  Quantity used;
  Quantity capacity;

  Quantity missing() const { return used + requested - capacity; }
  bool operator==(const Shortage&) const = default;
};

using Shortages = std::vector<Shortage>;

api::ResourceList times(const api::ResourceList& list, std::int64_t factor);

/// The resources that the increase takes over their capacity. One that does not grow may stay over it.
Shortages shortagesOf(const api::ResourceList& capacity, const api::ResourceList& used,
                      const api::ResourceList& increase);

/// "limits.memory needs 32.4Gi more; 15.6Gi of 48Gi is free".
std::string describe(std::span<const Shortage> shortages);

}  // namespace vmfit::cluster
