#pragma once

#include <cstdint>
#include <span>

#include "core/api/node.h"
#include "core/api/pod.h"
#include "core/cluster/shortage.h"

// Pods against nodes that hold nothing else. These throw Overflow.
namespace vmfit::cluster {

/// Whether the node is schedulable and passes the pod's nodeSelector.
bool isSelected(const api::Node& node, const api::PodSpec& pod);

/// Whether the node's allocatable covers these requests, and if not, what it lacks.
bool holds(const api::Node& node, const api::ResourceList& requests);
Shortages shortagesOn(const api::Node& node, const api::ResourceList& requests);

struct NodeRoom {
  std::int64_t nodes = 0;  ///< Those that the pod selects.
  std::int64_t pods = 0;
};

/// How many such pods the nodes hold at once.
NodeRoom roomOnNodes(const api::PodSpec& pod, std::span<const api::Node> nodes);

}  // namespace vmfit::cluster
