#include "core/cluster/scheduler/node_state.h"

#include <algorithm>
#include <numeric>

#include "core/api/by_ref.h"
#include "core/cluster/scheduler/node_traits.h"

namespace vmfit::cluster {
namespace {

/// A requirement that every matching pod meets by having one of a few labels.
const api::Selector::Requirement* indexableOf(const api::Selector& selector) {
  const auto& all = selector.requirements;
  const auto found = std::ranges::find(all, api::Selector::Operator::In, &api::Selector::Requirement::op);
  return found == all.end() ? nullptr : &*found;
}

template <typename Index>
void collect(std::vector<PodId>& ids, const Index& index, std::string_view key, std::string_view value) {
  if (const auto found = index.find(api::hashOfName(key, value)); found != index.end())
    ids.insert(ids.end(), found->second.begin(), found->second.end());
}

void visitOnce(std::vector<PodId>& ids, const std::function<void(PodId)>& visit) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  std::for_each(ids.begin(), std::unique(ids.begin(), ids.end()), visit);
}

}  // namespace

std::optional<NodeId> NodeState::find(std::string_view name) const {
  const api::Node* found = context_->node(name);
  return found ? std::optional(static_cast<NodeId>(found - context_->nodes().data())) : std::nullopt;
}

PodId NodeState::add(PlacedPod placed) {
  if (loads_.empty()) {
    loads_.resize(size());
    for (const api::Node& each : context_->nodes())
      freeMemory_.push_back(capacityOf(each, api::kMemory, *context_));
  }
  const PodId id = pods_.size();
  const Pod& pod = *placed.pod;
  Requests& left = loads_[placed.node].free;
  for (const auto& [resource, amount] : pod.requests) {
    auto each = std::ranges::find(left, resource, &Request::resource);
    if (each == left.end())
      each = left.insert(each, {resource, capacityOf(node(placed.node), resource, *context_)});
    each->amount -= amount;
  }
  loads_[placed.node].pods.push_back(id);
  freeMemory_[placed.node] -= pod.memory;
  NamespacePods& ns = namespaces_[pod.ns];
  ns.all.push_back(id);
  for (const auto& [key, value] : pod.labels.entries) ns.byLabel[api::hashOfName(key, value)].push_back(id);
  pods_.push_back(std::move(placed));
  indexAntiAffinity(id);
  return id;
}

void NodeState::indexAntiAffinity(PodId id) {
  for (const api::PodTerm& term : pods_[id].pod->scheduling.podAntiAffinity) {
    if (!term.pods) continue;
    if (const auto* label = indexableOf(*term.pods)) {
      for (const std::string& value : label->values)
        repelling_[api::hashOfName(label->key, value)].push_back(id);
    } else {
      repellingWithoutLabel_.push_back(id);
    }
  }
}

void NodeState::rankNodes() {
  std::vector<double> fills(size());
  ranking_.resize(size());
  std::iota(ranking_.begin(), ranking_.end(), 0);
  for (const NodeId id : ranking_) fills[id] = fill(id);
  std::ranges::stable_sort(ranking_, {}, [&](NodeId id) { return fills[id]; });
}

std::span<const PodId> NodeState::podsOn(NodeId id) const {
  return loads_.empty() ? std::span<const PodId>() : loads_[id].pods;
}

Amount NodeState::free(NodeId id, std::string_view resource) const {
  for (const Request& each : loads_.empty() ? std::span<const Request>() : loads_[id].free) {
    if (each.resource == resource) return each.amount;
  }
  return capacityOf(node(id), resource, *context_);
}

Amount NodeState::requested(NodeId id, std::string_view resource) const {
  return capacityOf(node(id), resource, *context_) - free(id, resource);
}

Amount NodeState::mostFreeMemory(NodeId id) const { return loads_.empty() ? kUnlimited : freeMemory_[id]; }

double NodeState::fill(NodeId id) const {
  double sum = 0;
  for (const auto resource : {api::kCpu, api::kMemory}) {
    const Amount capacity = capacityOf(node(id), resource, *context_);
    sum += capacity == 0 ? 1 : static_cast<double>(requested(id, resource)) / static_cast<double>(capacity);
  }
  return sum / 2;
}

void NodeState::forPodsThatMayMatch(const api::PodTerm& term, const std::function<void(PodId)>& visit) const {
  if (!term.pods) return;
  std::vector<PodId> ids;
  const auto* label = indexableOf(*term.pods);
  const auto search = [&](const NamespacePods& pods) {
    if (label == nullptr) return void(ids.insert(ids.end(), pods.all.begin(), pods.all.end()));
    for (const std::string& value : label->values) collect(ids, pods.byLabel, label->key, value);
  };
  if (term.namespaceSelector) {
    for (const auto& [name, pods] : namespaces_) search(pods);
  } else {
    for (const std::string& name : term.namespaces) {
      if (const auto found = namespaces_.find(name); found != namespaces_.end()) search(found->second);
    }
  }
  visitOnce(ids, visit);
}

void NodeState::forPodsThatMayRepel(const Pod& pod, const std::function<void(PodId)>& visit) const {
  std::vector<PodId> ids = repellingWithoutLabel_;
  if (!repelling_.empty()) {
    for (const auto& [key, value] : pod.labels.entries) collect(ids, repelling_, key, value);
  }
  visitOnce(ids, visit);
}

}  // namespace vmfit::cluster
