#include "core/cluster/scheduler/what_if.h"

#include <algorithm>

#include "core/cluster/scheduler/node_traits.h"

namespace vmfit::cluster {

bool WhatIf::isCordoned(NodeId node) const { return std::ranges::find(cordoned_, node) != cordoned_.end(); }

void WhatIf::remove(PodId id) {
  const PlacedPod& placed = state_->pods()[id];
  if (!removed_.insert(id).second) return;
  if (std::ranges::count(relieved_, placed.node) == 0) relieved_.push_back(placed.node);
  change(placed.node, *placed.pod, -1);
}

void WhatIf::restore(PodId id) {
  const PlacedPod& placed = state_->pods()[id];
  if (removed_.erase(id) > 0) change(placed.node, *placed.pod, 1);
}

void WhatIf::add(const Pod& pod, NodeId node, std::int64_t count) {
  added_.push_back({&pod, node, count});
  change(node, pod, count);
}

void WhatIf::undoLastAdd() {
  change(added_.back().node, *added_.back().pod, -added_.back().count);
  added_.pop_back();
}

void WhatIf::change(NodeId node, const Pod& pod, std::int64_t count) {
  for (auto [each, end] = changes_.equal_range(node); each != end; ++each) {
    if (each->second.first != &pod) continue;
    each->second.second += count;
    if (each->second.second == 0) changes_.erase(each);
    return;
  }
  changes_.emplace(node, std::pair(&pod, count));
}

Amount WhatIf::free(NodeId node, std::string_view resource) const {
  Amount left = state_->free(node, resource);
  for (auto [each, end] = changes_.equal_range(node); each != end; ++each)
    left -= amountIn(each->second.first->requests, resource) * each->second.second;
  return left;
}

Amount WhatIf::requested(NodeId node, std::string_view resource) const {
  return capacityOf(state_->node(node), resource, state_->context()) - free(node, resource);
}

std::int64_t WhatIf::room(NodeId node, const Pod& pod, std::int64_t most) const {
  if (pod.memory > std::max<Amount>(state_->mostFreeMemory(node), 0) &&
      std::ranges::count(relieved_, node) == 0)
    return 0;
  const bool changed = changes_.contains(node);
  for (const auto& [resource, amount] : pod.requests) {
    const Amount left = changed ? free(node, resource) : state_->free(node, resource);
    if (left < amount) return 0;
    if (left < amount * most) most = static_cast<std::int64_t>(left / amount);
  }
  return most;
}

}  // namespace vmfit::cluster
