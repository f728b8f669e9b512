#include "core/api/scheduling.h"

#include <algorithm>
#include <charconv>

#include "core/api/field.h"
#include "core/base/text.h"

namespace vmfit::api {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferred = "preferredDuringSchedulingIgnoredDuringExecution";

std::optional<std::int64_t> wholeNumber(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

NodeTerm readNodeTerm(const Field& term) {
  term.allowOnly({"matchExpressions", "matchFields"});
  NodeTerm read;
  for (const bool onName : {false, true}) {
    for (const Field each : term[onName ? "matchFields" : "matchExpressions"].atMost().items()) {
      read.push_back({each["key"].string(), each.required("operator").named<NodeRequirement::Operator>(),
                      each["values"].strings(), onName});
    }
  }
  return read;
}

std::optional<Selector> readOptionalSelector(const Field& selector) {
  return selector.isSet() ? std::optional(readSelector(selector)) : std::nullopt;
}

PodTerm readPodTerm(const Field& term) {
  return {.topologyKey = term.required("topologyKey").string(),
          .pods = readOptionalSelector(term["labelSelector"]),
          .namespaces = term["namespaces"].atMost().strings(),
          .namespaceSelector = readOptionalSelector(term["namespaceSelector"]),
          .matchLabelKeys = term["matchLabelKeys"].atMost().strings(),
          .mismatchLabelKeys = term["mismatchLabelKeys"].atMost().strings()};
}

std::vector<PodTerm> readPodTerms(const Field& affinity) {
  affinity.allowOnly({kRequired, kPreferred});
  std::vector<PodTerm> terms;
  for (const Field term : affinity[kRequired].atMost().items()) {
    term.allowOnly({"labelSelector", "topologyKey", "namespaces", "namespaceSelector", "matchLabelKeys",
                    "mismatchLabelKeys"});
    terms.push_back(readPodTerm(term));
  }
  return terms;
}

std::vector<SpreadConstraint> readSpread(const Field& constraints) {
  std::vector<SpreadConstraint> read;
  for (const Field each : constraints.atMost().items()) {
    each.allowOnly({"maxSkew", "topologyKey", "whenUnsatisfiable", "labelSelector", "minDomains",
                    "nodeAffinityPolicy", "nodeTaintsPolicy", "matchLabelKeys"});
    if (each["whenUnsatisfiable"].oneOf({"DoNotSchedule", "ScheduleAnyway"}) == 1U) continue;
    read.push_back({.term = readPodTerm(each),
                    .maxSkew = each["maxSkew"].count().value_or(1),
                    .minDomains = each["minDomains"].count().value_or(1),
                    .honorsNodeAffinity = each["nodeAffinityPolicy"].oneOf({"Honor", "Ignore"}) != 1U,
                    .honorsTaints = each["nodeTaintsPolicy"].oneOf({"Honor", "Ignore"}) == 0U});
  }
  return read;
}

Taint readTaint(const Field& taint) {
  return {taint["key"].string(), taint["value"].string(), taint["effect"].string()};
}

bool hasHostPorts(const Field& spec) {
  for (const Field container : spec["containers"].items()) {
    for (const Field port : container["ports"].items()) {
      if (port["hostPort"].present()) return true;
    }
  }
  return false;
}

}  // namespace

bool NodeRequirement::accepts(const std::string* value) const {
  const bool listed = value != nullptr && std::ranges::find(values, *value) != values.end();
  switch (op) {
    case Operator::In: return listed;
    case Operator::NotIn: return !listed;
    case Operator::Exists: return value != nullptr;
    case Operator::DoesNotExist: return value == nullptr;
    case Operator::Gt:
    case Operator::Lt: break;
  }
  if (value == nullptr || values.size() != 1) return false;
  const auto own = wholeNumber(*value);
  const auto bound = wholeNumber(values.front());
  return own && bound && (op == Operator::Gt ? *own > *bound : *own < *bound);
}

std::string NodeRequirement::text() const {
  switch (op) {
    case Operator::In: return fmt::format("{} in ({})", key, joined(values));
    case Operator::NotIn: return fmt::format("{} notin ({})", key, joined(values));
    case Operator::Exists: return key + " exists";
    case Operator::DoesNotExist: return key + " does not exist";
    case Operator::Gt:
    case Operator::Lt: break;
  }
  return fmt::format("{} {} {}", key, op == Operator::Gt ? '>' : '<', joined(values));
}

std::string Taint::text() const {
  return fmt::format("{}{}{}{}{}", key, value.empty() ? "" : "=", value, effect.empty() ? "" : ":", effect);
}

bool Toleration::tolerates(const Taint& other) const {
  return (taint.effect.empty() || taint.effect == other.effect) &&
         (taint.key.empty() || taint.key == other.key) && (anyValue || taint.value == other.value);
}

NodeAffinity readNodeAffinity(const Field& nodeSelector) {
  nodeSelector.allowOnly({"nodeSelectorTerms"});
  NodeAffinity terms;
  for (const Field term : nodeSelector["nodeSelectorTerms"].atMost().items())
    terms.push_back(readNodeTerm(term));
  return terms;
}

std::vector<Toleration> readTolerations(const Field& tolerations) {
  std::vector<Toleration> read;
  for (const Field each : tolerations.atMost().items()) {
    each.allowOnly({"key", "operator", "value", "effect", "tolerationSeconds"});
    read.push_back({readTaint(each), each["operator"].text() == "Exists"});
  }
  return read;
}

std::vector<Taint> readTaints(const Field& taints) {
  std::vector<Taint> read;
  for (const Field each : taints.atMost().items()) {
    if (each.required("effect").oneOf({"PreferNoSchedule", "NoSchedule", "NoExecute"}) > 0U)
      read.push_back(readTaint(each));
  }
  return read;
}

SharedScheduling readScheduling(const Field& spec) {
  const Field affinity = spec["affinity"];
  affinity.allowOnly({"nodeAffinity", "podAffinity", "podAntiAffinity"});
  affinity["nodeAffinity"].allowOnly({kRequired, kPreferred});
  const auto scheduler = spec["schedulerName"].text();
  Scheduling read{.nodeAffinity = readNodeAffinity(affinity["nodeAffinity"][kRequired]),
                  .podAffinity = readPodTerms(affinity["podAffinity"]),
                  .podAntiAffinity = readPodTerms(affinity["podAntiAffinity"]),
                  .spread = readSpread(spec["topologySpreadConstraints"]),
                  .tolerations = readTolerations(spec["tolerations"]),
                  .scheduler = std::string(scheduler == "default-scheduler" ? "" : scheduler),
                  .hasResourceClaims = !spec["resourceClaims"].items().empty(),
                  .hasHostPorts = hasHostPorts(spec)};
  const bool empty = read.nodeAffinity.empty() && read.podAffinity.empty() && read.podAntiAffinity.empty() &&
                     read.spread.empty() && read.tolerations.empty() && read.scheduler.empty() &&
                     !read.hasResourceClaims && !read.hasHostPorts;
  return empty ? nullptr : std::make_shared<const Scheduling>(std::move(read));
}

}  // namespace vmfit::api
