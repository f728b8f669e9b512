#pragma once

#include <string>
#include <vector>

#include "core/cluster/scheduler/pod.h"

// What a node offers. A Node that was written by hand says nothing of many traits, and is taken to have them.
namespace vmfit::cluster {

inline constexpr Amount kUnlimited = Amount{1} << 100U;

Amount capacityOf(const api::Node& node, std::string_view resource, const api::Context& context);

/// Null where the node is in no domain of this key. An empty key has one domain for all nodes.
const std::string* domainOf(const api::Node& node, std::string_view topologyKey);

bool hasLabel(const api::Node& node, std::string_view key, std::string_view value);
bool meets(const api::Node& node, const api::NodeRequirement& requirement);
bool meets(const api::Node& node, const api::NodeAffinity& affinity);
/// Whether it passes the pod's nodeSelector and node affinity.
bool isSelected(const api::Node& node, const Pod& pod);

/// What the node lifecycle controller gives a cordoned node.
const api::Taint& cordonTaint();
bool tolerates(const Pod& pod, const api::Taint& taint);

/// What was not known, or is not modelled, where this pod was found to fit on this node.
std::vector<std::string> assumptionsOf(const Pod& pod, const api::Node& node, const api::Context& context);

}  // namespace vmfit::cluster
