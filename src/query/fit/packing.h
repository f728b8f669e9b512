#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/cluster/scheduler/pod.h"

// Bin packing of pods onto nodes that are all alike.
namespace vmfit::fit {

struct PodGroup {
  cluster::Pod pod;
  std::int64_t replicas = 0;
};

// Each pod must fit on an empty node. `node` lists only the resources that are limited.

/// The nodes of the best packing that was found. Pods that repel each other get different ones.
std::int64_t packNodes(std::span<const PodGroup> groups, const cluster::Requests& node,
                       const api::Context& context);
/// No packing has fewer.
std::int64_t fewestNodes(std::span<const PodGroup> groups, const cluster::Requests& node,
                         const api::Context& context);

}  // namespace vmfit::fit
