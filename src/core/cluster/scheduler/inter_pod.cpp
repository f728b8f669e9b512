#include "core/cluster/scheduler/inter_pod.h"

#include <algorithm>

#include "core/cluster/scheduler/node_traits.h"

// Mirrors the behaviour of Kubernetes 1.34's plugins interpodaffinity and podtopologyspread.
namespace vmfit::cluster {
namespace {

bool countsFor(const api::SpreadConstraint& constraint, const Pod& pod, const WhatIf& cluster, NodeId id) {
  const api::Node& node = cluster.state().node(id);
  const auto hasKey = [&](const auto& each) { return domainOf(node, each.term.topologyKey) != nullptr; };
  if (!std::ranges::all_of(pod.scheduling.spread, hasKey)) return false;
  if (constraint.honorsNodeAffinity && !isSelected(node, pod)) return false;
  const auto isTolerated = [&](const api::Taint& taint) { return tolerates(pod, taint); };
  return !constraint.honorsTaints || (std::ranges::all_of(node.taints, isTolerated) &&
                                      (!cluster.isCordoned(id) || isTolerated(cordonTaint())));
}

}  // namespace

InterPodFilter::InterPodFilter(const WhatIf& cluster, const Pod& pod)
    : cluster_(&cluster),
      pod_(&pod),
      affinity_(pod.scheduling.podAffinity.size()),
      antiAffinity_(pod.scheduling.podAntiAffinity.size()) {
  prepareSpread();
  countPlacedPods();
  findLeastSpread();
  for (const auto& [other, node, replicas] : cluster.added()) count(*other, node, replicas);
}

void InterPodFilter::prepareSpread() {
  const NodeState& state = cluster_->state();
  for (const api::SpreadConstraint& constraint : pod_->scheduling.spread) {
    Spread& spread = spread_.emplace_back(Spread{.countsNode = std::vector<bool>(state.size())});
    for (NodeId id = 0; id < state.size(); ++id) {
      if (!countsFor(constraint, *pod_, *cluster_, id)) continue;
      spread.countsNode[id] = true;
      spread.domains[*domainOf(state.node(id), constraint.term.topologyKey)];
    }
  }
}

void InterPodFilter::countPlacedPods() {
  const NodeState& state = cluster_->state();
  const api::Scheduling& own = pod_->scheduling;
  const auto present = [&](const auto& visit) {
    return [&, visit](PodId id) {
      if (!cluster_->isRemoved(id)) visit(state.pods()[id]);
    };
  };
  state.forPodsThatMayRepel(*pod_,
                            present([&](const PlacedPod& each) { countRepelling(*each.pod, each.node); }));
  if (!own.podAffinity.empty()) {
    state.forPodsThatMayMatch(own.podAffinity.front(),
                              present([&](const PlacedPod& each) { countAffinity(*each.pod, each.node); }));
  }
  for (std::size_t i = 0; i < antiAffinity_.size(); ++i) {
    state.forPodsThatMayMatch(own.podAntiAffinity[i], present([&](const PlacedPod& each) {
                                countAntiAffinity(i, *each.pod, each.node);
                              }));
  }
  for (std::size_t i = 0; i < spread_.size(); ++i) {
    state.forPodsThatMayMatch(own.spread[i].term, present([&](const PlacedPod& each) {
                                if (!each.terminating) countSpread(i, *each.pod, each.node, 1);
                              }));
  }
}

void InterPodFilter::count(const Pod& other, NodeId node, std::int64_t replicas) {
  countRepelling(other, node);
  if (!affinity_.empty()) countAffinity(other, node);
  for (std::size_t i = 0; i < antiAffinity_.size(); ++i) countAntiAffinity(i, other, node);
  for (std::size_t i = 0; i < spread_.size(); ++i) countSpread(i, other, node, replicas);
  findLeastSpread();
}

void InterPodFilter::countRepelling(const Pod& other, NodeId node) {
  const NodeState& state = cluster_->state();
  for (const api::PodTerm& term : other.scheduling.podAntiAffinity) {
    const std::string* domain = domainOf(state.node(node), term.topologyKey);
    if (domain && matches(term, *pod_, state.context())) repelled_[term.topologyKey].insert(*domain);
  }
}

bool InterPodFilter::matchesAllAffinity(const Pod& other) const {
  return std::ranges::all_of(pod_->scheduling.podAffinity, [&](const api::PodTerm& term) {
    return matches(term, other, cluster_->state().context());
  });
}

void InterPodFilter::countAffinity(const Pod& other, NodeId node) {
  if (!matchesAllAffinity(other)) return;
  for (std::size_t i = 0; i < affinity_.size(); ++i) {
    if (const auto* domain =
            domainOf(cluster_->state().node(node), pod_->scheduling.podAffinity[i].topologyKey))
      ++affinity_[i][*domain];
  }
}

void InterPodFilter::countAntiAffinity(std::size_t term, const Pod& other, NodeId node) {
  const api::PodTerm& own = pod_->scheduling.podAntiAffinity[term];
  const std::string* domain = domainOf(cluster_->state().node(node), own.topologyKey);
  if (domain && matches(own, other, cluster_->state().context())) ++antiAffinity_[term][*domain];
}

void InterPodFilter::countSpread(std::size_t constraint, const Pod& other, NodeId node,
                                 std::int64_t replicas) {
  const api::PodTerm& term = pod_->scheduling.spread[constraint].term;
  Spread& spread = spread_[constraint];
  // Here an empty selector counts no pod.
  if (spread.countsNode[node] && matches(term, other, cluster_->state().context()) &&
      !term.pods->requirements.empty()) {
    std::int64_t& pods = spread.domains[*domainOf(cluster_->state().node(node), term.topologyKey)];
    if (pods == spread.least) --spread.domainsAtLeast;
    pods += replicas;
  }
}

void InterPodFilter::findLeastSpread() {
  for (std::size_t i = 0; i < spread_.size(); ++i) {
    if (spread_[i].domainsAtLeast > 0) continue;
    const Counts& domains = spread_[i].domains;
    const bool tooFew =
        std::ssize(domains) < std::max<std::int64_t>(pod_->scheduling.spread[i].minDomains, 1);
    spread_[i].least =
        tooFew ? 0 : std::ranges::min_element(domains, {}, &Counts::value_type::second)->second;
    spread_[i].domainsAtLeast =
        tooFew ? INT64_MAX : std::ranges::count(domains, spread_[i].least, &Counts::value_type::second);
  }
}

std::optional<Rejection> InterPodFilter::unmetAffinity(const api::Node& node) const {
  // The first pod of a group that keeps together may go anywhere.
  const bool isFirst = std::ranges::all_of(affinity_, &Counts::empty) && matchesAllAffinity(*pod_);
  for (std::size_t i = 0; i < affinity_.size(); ++i) {
    const std::string& key = pod_->scheduling.podAffinity[i].topologyKey;
    const std::string* domain = domainOf(node, key);
    if (!domain || (!isFirst && !affinity_[i].contains(*domain))) return Rejection{Filter::PodAffinity, key};
  }
  return std::nullopt;
}

std::optional<Rejection> InterPodFilter::rejection(NodeId id) const {
  const api::Node& node = cluster_->state().node(id);
  const api::Scheduling& own = pod_->scheduling;
  const auto repelledBy = [](std::string_view key) {
    return Rejection{key.empty() ? Filter::ClaimInUse : Filter::PodAntiAffinity, key};
  };
  for (std::size_t i = 0; i < antiAffinity_.size(); ++i) {
    const std::string& key = own.podAntiAffinity[i].topologyKey;
    const std::string* domain = antiAffinity_[i].empty() ? nullptr : domainOf(node, key);
    if (domain && antiAffinity_[i].contains(*domain)) return repelledBy(key);
  }
  for (const auto& [key, domains] : repelled_) {
    if (const std::string* domain = domainOf(node, key); domain && domains.contains(*domain))
      return repelledBy(key);
  }
  for (std::size_t i = 0; i < spread_.size(); ++i) {
    const api::PodTerm& term = own.spread[i].term;
    const std::string* domain = domainOf(node, term.topologyKey);
    const auto found = domain ? spread_[i].domains.find(*domain) : spread_[i].domains.end();
    const std::int64_t pods = (found == spread_[i].domains.end() ? 0 : found->second) +
                              (matches(term, *pod_, cluster_->state().context()) ? 1 : 0);
    if (!domain || pods - spread_[i].least > own.spread[i].maxSkew)
      return Rejection{Filter::Spread, term.topologyKey};
  }
  return affinity_.empty() ? std::nullopt : unmetAffinity(node);
}

Influence influenceOf(const Pod& other, const Pod& on, const api::Context& context) {
  const auto matchesOther = [&](const api::PodTerm& term) { return matches(term, other, context); };
  if (std::ranges::any_of(on.scheduling.podAffinity, matchesOther) ||
      std::ranges::any_of(on.scheduling.spread, matchesOther, &api::SpreadConstraint::term))
    return Influence::Attracts;
  Influence widest = Influence::None;
  for (const auto& [holder, subject] : {std::pair(&on, &other), {&other, &on}}) {
    for (const api::PodTerm& term : holder->scheduling.podAntiAffinity) {
      if (!matches(term, *subject, context)) continue;
      widest = std::max(widest, term.topologyKey == api::kHostnameLabel ? Influence::RepelsFromNode
                                                                        : Influence::RepelsFromDomain);
    }
  }
  return widest;
}

}  // namespace vmfit::cluster
