#include "core/cluster/scheduler/pod.h"

#include <algorithm>

#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/claims.h"

namespace vmfit::cluster {
namespace {

using Operator = api::Selector::Operator;

void resolve(api::PodTerm& term, const Pod& pod) {
  if (term.namespaces.empty() && !term.namespaceSelector) term.namespaces = {pod.ns};
  for (const auto& [keys, op] :
       {std::pair(&term.matchLabelKeys, Operator::In), {&term.mismatchLabelKeys, Operator::NotIn}}) {
    for (std::string& key : std::exchange(*keys, {})) {
      const std::string* own = pod.labels.find(key);
      if (own && term.pods) term.pods->requirements.push_back({std::move(key), op, {*own}});
    }
  }
}

void addClaim(Pod& pod, const std::string& name, const api::Vm* vm, const api::Context& context) {
  const api::ClaimSpec* spec = sizing::findClaim(name, vm, pod.ns, context);
  if (spec == nullptr) return;
  if (spec->access == api::AccessMode::ReadWriteOncePod) {
    // No real label has a space in its key.
    const std::string key = "claim " + name;
    pod.labels.set(key, "");
    pod.scheduling.podAntiAffinity.push_back({.pods = api::Selector{{{key, Operator::In, {""}}}}});
  }
  const api::Claim* claim = api::findNamed(context.in(pod.ns).claims, name);
  const api::NodeAffinity* nodes = nullptr;
  if (claim && !claim->volume.empty()) {
    if (const auto* volume = api::findNamed(context.volumes(), claim->volume)) nodes = &volume->nodeAffinity;
  } else if (const auto* storageClass =
                 api::findNamed(context.storageClasses(), sizing::storageClassOf(*spec, context))) {
    nodes = &storageClass->allowedTopologies;
  }
  if (nodes && !nodes->empty()) pod.volumes.push_back({name, nodes});
}

Requests requestsOf(const api::PodSpec& spec) {
  const api::ResourceList totals = sizing::podTotals(spec).requests;
  Requests requests;
  requests.reserve(totals.size() + 1);
  for (const auto& [name, quantity] : totals) {
    if (!quantity.isZero())
      requests.insert(name == api::kMemory ? requests.begin() : requests.end(),
                      {name, amountOf(name, quantity)});
  }
  requests.push_back({"pods", 1});
  return requests;
}

}  // namespace

Amount amountOf(std::string_view resource, const Quantity& quantity) {
  if (resource != api::kCpu) return quantity.value();
  constexpr Amount kMilli = 1000;
  return quantity.isWhole() ? quantity.value() * kMilli : quantity.milliValue();
}

Quantity quantityOf(std::string_view resource, Amount amount) {
  // A quarter leaves room to add and subtract them.
  const auto value = static_cast<std::int64_t>(std::clamp<Amount>(amount, 0, INT64_MAX / 4));
  if (resource == api::kCpu) return Quantity::ofMilli(value);
  return api::isInBytes(resource) ? Quantity(Bytes(value)) : Quantity::of(value);
}

Amount amountIn(const Requests& requests, std::string_view resource) {
  for (const Request& each : requests) {
    if (each.resource == resource) return each.amount;
  }
  return 0;
}

void addTo(Requests& sums, const Requests& more) {
  for (const Request& each : more) {
    if (const auto sum = std::ranges::find(sums, each.resource, &Request::resource); sum != sums.end()) {
      sum->amount += each.amount;
    } else {
      sums.push_back(each);
    }
  }
}

void Pod::dropNodeConstraints() {
  nodeSelector = {};
  scheduling = {.podAntiAffinity = std::move(scheduling.podAntiAffinity)};
}

Pod schedulablePod(std::string_view ns, const api::PodSpec& spec, sizing::Placement placement,
                   const api::Context& context) {
  Pod pod{.ns = std::string(ns),
          .labels = std::move(placement.labels),
          .nodeSelector = std::move(placement.nodeSelector),
          .scheduling = std::move(placement.scheduling),
          .requests = requestsOf(spec)};
  pod.memory = amountIn(pod.requests, api::kMemory);
  for (const std::string& claim : placement.claims) addClaim(pod, claim, placement.vm, context);
  for (api::PodTerm& term : pod.scheduling.podAffinity) resolve(term, pod);
  for (api::PodTerm& term : pod.scheduling.podAntiAffinity) resolve(term, pod);
  for (api::SpreadConstraint& constraint : pod.scheduling.spread) resolve(constraint.term, pod);
  return pod;
}

bool matches(const api::PodTerm& term, const Pod& pod, const api::Context& context) {
  if (!term.pods) return false;
  const bool listed = std::ranges::find(term.namespaces, pod.ns) != term.namespaces.end();
  if (!listed && !term.namespaceSelector) return false;
  return term.pods->matches(pod.labels) &&
         (listed || term.namespaceSelector->matches(context.namespaceLabels(pod.ns)));
}

}  // namespace vmfit::cluster
