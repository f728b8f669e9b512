#include <algorithm>

#include "core/base/text.h"
#include "core/rules/fixes.h"
#include "core/rules/pod_rules.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/helpers.h"

namespace vmfit::rules {
namespace {

using api::describeAmount;
using sizing::LimitRangeBreach;

Rule ruleFor(LimitRangeBreach::Kind kind) {
  if (kind == LimitRangeBreach::Kind::Min) return Rule::LimitRangeMin;
  return kind == LimitRangeBreach::Kind::Max ? Rule::LimitRangeMax : Rule::LimitRangeRatio;
}

std::string describe(const LimitRangeBreach& breach, const RequiredPod& required) {
  const auto amount = [&](const std::optional<Quantity>& value) {
    return value ? describeAmount(breach.resource, *value) : "none";
  };
  const std::string who = breach.container.empty() ? "in total" : "container " + breach.container;
  return fmt::format("the LimitRange {} refuses {}: {} ({}: request {}, limit {})",
                     breach.range->meta.ref.name, required.what, breach.message(), who,
                     amount(breach.request), amount(breach.limit));
}

const api::LimitRange* rangeWithDefault(const Subject& subject, std::string_view resource,
                                        const Quantity& limit) {
  for (const api::LimitRange& range : subject.neighbours().limitRanges) {
    if (std::ranges::any_of(range.items,
                            [&](const auto& item) { return item.defaultLimit.get(resource) == limit; }))
      return &range;
  }
  return nullptr;
}

/// The usual way for a pod to be invalid: a LimitRange's default limit is below its request.
bool reportLowDefault(Subject& subject, const RequiredPod& required, const api::Container& container) {
  for (const auto& [resource, limit] : container.resources.limits) {
    const Quantity request = container.resources.requests.getOrZero(resource);
    const auto* range = request > limit ? rangeWithDefault(subject, resource, limit) : nullptr;
    if (!range) continue;
    subject.report(subject.sized ? Rule::VmRefused : Rule::PodRefused, required.severity, required.phase,
                   container.line != 0 ? container.line : required.line,
                   fmt::format("the API server refuses {}: the container {} has no {} limit, and the default "
                               "of {} from the LimitRange {} is below its request of {}",
                               required.what, container.name, resource, limit, range->meta.ref.name,
                               describeAmount(resource, request)),
                   lowDefaultFix(subject, container, *range, resource));
    return true;
  }
  return false;
}

void checkValidity(Subject& subject, const RequiredPod& required) {
  const auto errors = sizing::validationErrors(required.pod);
  if (errors.empty()) return;
  if (std::ranges::any_of(required.pod.containers,
                          [&](const auto& each) { return reportLowDefault(subject, required, each); }))
    return;
  for (const std::string& error : errors) {
    subject.report(subject.sized ? Rule::VmRefused : Rule::PodRefused, required.severity, required.phase,
                   required.line, fmt::format("the API server refuses {}: {}", required.what, error),
                   "correct the resources that the message names");
  }
}

std::string missingValueFix(const Subject& subject, const sizing::MissingForQuota& missing) {
  const auto type = subject.sized ? sizing::supportTypeOf(missing.containers.front()) : std::string_view();
  if (type.empty())
    return "set that value on each of those containers, or give a LimitRange a default for it";
  return fmt::format(
      "add {{type: {}, resources: {{requests: {{cpu: 200m, memory: 64M}}, limits: {{cpu: 200m, memory: "
      "64M}}}}}} to "
      "spec.configuration.supportContainerResources of the KubeVirt object",
      type);
}

void checkQuotaValues(Subject& subject, const RequiredPod& required) {
  for (const api::Quota& quota : subject.neighbours().quotas) {
    if (!sizing::inScope(quota, required.pod)) continue;
    const auto missing = sizing::missingForQuota(quota, required.pod);
    if (missing.empty()) continue;
    std::vector<std::string> parts;
    parts.reserve(missing.size());
    for (const auto& each : missing)
      parts.push_back(fmt::format("{} for {}", each.key, joined(each.containers)));
    subject.report(Rule::QuotaMissingLimit, required.severity, required.phase, required.line,
                   fmt::format("the ResourceQuota {} refuses {}: it must specify {}", quota.meta.ref.name,
                               required.what, joined(parts, "; ")),
                   missingValueFix(subject, missing.front()));
  }
}

}  // namespace

void checkAdmission(Subject& subject, const RequiredPod& required) {
  const auto breaches = sizing::limitRangeBreaches(required.pod, subject.neighbours().limitRanges);
  for (const LimitRangeBreach& breach : breaches) {
    const auto* container = required.pod.find(breach.container);
    subject.report(ruleFor(breach.kind), required.severity, required.phase,
                   container && container->line != 0 ? container->line : required.line,
                   describe(breach, required), limitRangeFix(subject, required, breach));
  }
  // A launcher above a lone `max` is also above the default limit that follows from it: one cause.
  if (breaches.empty() || !subject.sized) checkValidity(subject, required);
  checkQuotaValues(subject, required);
}

}  // namespace vmfit::rules
