#include "checks/pod_rules.h"

#include <algorithm>

#include "checks/fixes.h"
#include "sizing/kubernetes/pod_totals.h"
#include "sizing/kubevirt/helpers.h"
#include "units/text.h"

namespace vmfit::checks {
namespace {

using model::describeAmount;
using model::ResourceList;
using sizing::LimitRangeBreach;

Rule ruleFor(LimitRangeBreach::Kind kind) {
  if (kind == LimitRangeBreach::Kind::Min) return Rule::LimitRangeMin;
  return kind == LimitRangeBreach::Kind::Max ? Rule::LimitRangeMax : Rule::LimitRangeRatio;
}

std::string describe(const LimitRangeBreach& breach, const Occasion& occasion) {
  const auto amount = [&](const std::optional<Quantity>& value) {
    return value ? describeAmount(breach.resource, *value) : "none";
  };
  const std::string who = breach.container.empty() ? "in total" : "container " + breach.container;
  return fmt::format("the LimitRange {} refuses {}: {} ({}: request {}, limit {})",
                     breach.range->meta.ref.name, occasion.what, breach.message(), who,
                     amount(breach.request), amount(breach.limit));
}

const model::LimitRange* rangeWithDefault(const Subject& subject, std::string_view resource,
                                          const Quantity& limit) {
  for (const model::LimitRange& range : subject.neighbours().limitRanges) {
    if (std::ranges::any_of(range.items,
                            [&](const auto& item) { return item.defaultLimit.get(resource) == limit; }))
      return &range;
  }
  return nullptr;
}

/// The usual way for a pod to be invalid: a LimitRange's default limit is below its request.
bool reportLowDefault(Subject& subject, const Occasion& occasion, const model::Container& container) {
  for (const auto& [resource, limit] : container.resources.limits) {
    const Quantity request = container.resources.requests.getOrZero(resource);
    const auto* range = request > limit ? rangeWithDefault(subject, resource, limit) : nullptr;
    if (!range) continue;
    subject.report(subject.sized ? Rule::VmRefused : Rule::PodRefused, occasion.severity, occasion.phase,
                   container.line != 0 ? container.line : occasion.line,
                   fmt::format("the API server refuses {}: the container {} has no {} limit, and the default "
                               "of {} from the LimitRange {} is below its request of {}",
                               occasion.what, container.name, resource, limit, range->meta.ref.name,
                               describeAmount(resource, request)),
                   lowDefaultFix(subject, container, *range, resource));
    return true;
  }
  return false;
}

void checkValidity(Subject& subject, const Occasion& occasion) {
  const auto errors = sizing::validationErrors(occasion.pod);
  if (errors.empty()) return;
  if (std::ranges::any_of(occasion.pod.containers,
                          [&](const auto& each) { return reportLowDefault(subject, occasion, each); }))
    return;
  for (const std::string& error : errors) {
    subject.report(subject.sized ? Rule::VmRefused : Rule::PodRefused, occasion.severity, occasion.phase,
                   occasion.line, fmt::format("the API server refuses {}: {}", occasion.what, error),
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

void checkQuotaValues(Subject& subject, const Occasion& occasion) {
  for (const model::Quota& quota : subject.neighbours().quotas) {
    if (!sizing::inScope(quota, occasion.pod)) continue;
    const auto missing = sizing::missingForQuota(quota, occasion.pod);
    if (missing.empty()) continue;
    std::vector<std::string> parts;
    parts.reserve(missing.size());
    for (const auto& each : missing)
      parts.push_back(fmt::format("{} for {}", each.key, joined(each.containers)));
    subject.report(Rule::QuotaMissingLimit, occasion.severity, occasion.phase, occasion.line,
                   fmt::format("the ResourceQuota {} refuses {}: it must specify {}", quota.meta.ref.name,
                               occasion.what, joined(parts, "; ")),
                   missingValueFix(subject, missing.front()));
  }
}

std::string raiseQuotaFix(const model::Quota& quota, const ResourceList& needed) {
  std::vector<std::string> parts;
  for (const auto& [key, hard] : quota.hard) {
    const Quantity amount = needed.getOrZero(key);
    if (amount > hard) parts.push_back(fmt::format("{} to {}", key, roundedForFix(key, amount)));
  }
  return fmt::format("in the ResourceQuota {}, raise {}", quota.meta.ref.name, joined(parts, " and "));
}

bool lacks(const model::Node& node, const ResourceList::Entry& request) {
  const auto& [name, quantity] = request;
  if (const auto offered = node.allocatable.get(name)) return quantity > *offered;
  // A Node written by hand rarely lists KubeVirt's own devices, and a real one that runs VMs always does.
  return sizing::isHugepages(name) ||
         (model::isExtendedResource(name) && !name.starts_with("devices.kubevirt.io/"));
}

bool holds(const model::Node& node, const ResourceList& requests) {
  return std::ranges::none_of(requests, [&](const auto& request) { return lacks(node, request); });
}

/// Of nodes that are all too small, the one to name has the pod's devices, and then the most memory.
std::pair<bool, Quantity> closenessOf(const model::Node& node, const ResourceList& requests) {
  const bool hasDevices = std::ranges::none_of(requests, [&](const auto& request) {
    return model::isExtendedResource(request.first) && lacks(node, request);
  });
  return {hasDevices, node.allocatable.getOrZero(model::kMemory)};
}

std::string describeShortage(const model::Node& node, const ResourceList& requests) {
  std::vector<std::string> parts;
  for (const auto& request : requests) {
    const auto& [name, quantity] = request;
    if (!lacks(node, request)) continue;
    parts.push_back(fmt::format("{} {} of {} allocatable", name, describeAmount(name, quantity),
                                describeAmount(name, node.allocatable.getOrZero(name))));
  }
  return joined(parts);
}

bool selects(const model::Labels& selector, const model::Node& node) {
  return !node.unschedulable && std::ranges::all_of(selector.entries, [&](const auto& wanted) {
    const auto& [key, value] = wanted;
    if (const std::string* label = node.meta.labels.find(key)) return *label == value;
    // Only a Node written by hand lacks the kubelet's labels, and then KubeVirt's too.
    const bool byKubeVirt =
        key == "kubernetes.io/arch" || key == "kubevirt.io/schedulable" || key == "cpumanager";
    return byKubeVirt && !node.meta.labels.contains("kubernetes.io/os");
  });
}

}  // namespace

std::string describeExcess(std::span<const sizing::QuotaExcess> excess) {
  std::vector<std::string> parts;
  for (const auto& [key, requested, used, hard] : excess) {
    const std::string sum = used.isZero()
                                ? ""
                                : fmt::format(" on top of {}, together {},", describeAmount(key, used),
                                              describeAmount(key, used + requested));
    parts.push_back(fmt::format("{} needs {}{} of {}: {} short", key, describeAmount(key, requested), sum,
                                describeAmount(key, hard), describeAmount(key, used + requested - hard)));
  }
  return joined(parts, "; ");
}

void checkAdmission(Subject& subject, const Occasion& occasion) {
  const auto breaches = sizing::limitRangeBreaches(occasion.pod, subject.neighbours().limitRanges);
  for (const LimitRangeBreach& breach : breaches) {
    const auto* container = occasion.pod.find(breach.container);
    subject.report(ruleFor(breach.kind), occasion.severity, occasion.phase,
                   container && container->line != 0 ? container->line : occasion.line,
                   describe(breach, occasion), limitRangeFix(subject, occasion, breach));
  }
  // A launcher above a lone `max` is also above the default limit that follows from it: one cause.
  if (breaches.empty() || !subject.sized) checkValidity(subject, occasion);
  checkQuotaValues(subject, occasion);
}

void checkQuotaAtStart(Subject& subject, const Occasion& occasion) {
  const bool stopped = subject.workload.stopped;
  for (const auto& overdraft : subject.quotas.overdraftsOf(subject.workload)) {
    const model::Quota& quota = *overdraft.quota;
    std::string what = occasion.what;
    if (overdraft.pods > 1)
      what = fmt::format("{} of {} new replicas", overdraft.pods - overdraft.podsThatFit, overdraft.pods);
    ResourceList needed = subject.quotas.demanded(quota, stopped);
    for (const auto& each : overdraft.excess)
      needed.set(each.key, std::max(needed.getOrZero(each.key), each.used + each.requested));
    std::string fix = raiseQuotaFix(quota, needed);

    const auto fitsBeside = [&](const model::PodSpec& pod) {
      const ResourceList charge = sizing::quotaCharge(quota, pod);
      return std::ranges::all_of(overdraft.excess, [&](const auto& each) {
        return each.used + charge.getOrZero(each.key) <= each.hard;
      });
    };
    if (const auto smaller = overdraft.pods == 1 ? smallerGuestFix(subject, fitsBeside) : std::nullopt)
      fix += "; or " + *smaller;

    // Not all stopped VMs of a namespace need to be able to run at once.
    const bool neverFits =
        std::ranges::any_of(overdraft.excess, [](const auto& each) { return each.requested > each.hard; });
    subject.report(Rule::QuotaExceeded, stopped && !neverFits ? Severity::Warning : Severity::Error,
                   Phase::Start, occasion.line,
                   fmt::format("the ResourceQuota {} has no room for {}{}: {}", quota.meta.ref.name, what,
                               stopped ? " once it is started" : "", describeExcess(overdraft.excess)),
                   std::move(fix));
  }
}

void checkQuotaRoom(Subject& subject, const Occasion& occasion) {
  for (const auto& [quota, increase] : chargesOf(occasion.pod, subject.ns(), subject.env)) {
    ResourceList used = subject.quotas.inUse(*quota);

    if (occasion.phase == Phase::Import && !subject.workload.stopped) {
      // The launcher starts only when the imports are done.
      if (sizing::inScope(*quota, subject.sized->pod))
        used.add(times(sizing::quotaCharge(*quota, subject.sized->pod), -1));
    }
    const auto excess = sizing::quotaExcess(*quota, used, increase);
    if (excess.empty()) continue;
    used.add(increase);
    subject.report(Rule::QuotaExceeded, occasion.severity, occasion.phase, occasion.line,
                   fmt::format("the ResourceQuota {} has no room for {}: {}", quota->meta.ref.name,
                               occasion.what, describeExcess(excess)),
                   raiseQuotaFix(*quota, used));
  }
}

void checkNodes(Subject& subject, const Occasion& occasion) {
  if (subject.env.context->nodes().empty()) return;
  const ResourceList requests = sizing::podTotals(occasion.pod).requests;
  const std::size_t needed = occasion.phase == Phase::Migration ? 2 : 1;
  std::size_t fitting = 0;
  const model::Node* closest = nullptr;
  for (const model::Node& node : subject.env.context->nodes()) {
    if (!selects(occasion.pod.nodeSelector, node)) continue;
    if (holds(node, requests)) {
      if (++fitting == needed) return;
    } else if (!closest || closenessOf(node, requests) > closenessOf(*closest, requests)) {
      closest = &node;
    }
  }
  if (!closest) {
    if (occasion.phase != Phase::Start) return;
    subject.report(
        Rule::NodeTooSmall, Severity::Note, occasion.phase, occasion.line,
        fmt::format(
            "{} selects none of the known nodes that are schedulable, so its size was not compared with any",
            occasion.what),
        "check its nodeSelector and architecture, and that a node has the CPU manager for dedicated CPUs");
    return;
  }
  std::string fix = "add a node with that much allocatable";
  const auto fits = [&](const model::PodSpec& pod) {
    return holds(*closest, sizing::podTotals(pod).requests);
  };
  if (const auto smaller = occasion.phase == Phase::Hotplug ? std::nullopt : smallerGuestFix(subject, fits))
    fix += "; or " + *smaller;
  subject.report(
      Rule::NodeTooSmall, occasion.severity, occasion.phase, occasion.line,
      fmt::format("no {}node can hold {}: on {}, the closest, it needs {}", fitting > 0 ? "second " : "",
                  occasion.what, closest->meta.ref.name, describeShortage(*closest, requests)),
      std::move(fix));
}

NodeRoom roomOnNodes(const model::PodSpec& pod, std::span<const model::Node> nodes) {
  ResourceList requests = sizing::podTotals(pod).requests;
  requests.set("pods", Quantity::of(1));
  NodeRoom room;
  for (const model::Node& node : nodes) {
    if (!selects(pod.nodeSelector, node)) continue;
    ++room.nodes;
    std::int64_t pods = holds(node, requests) ? INT32_MAX : 0;
    for (const auto& [name, each] : requests) {
      const auto offered = node.allocatable.get(name);
      if (!offered || each.isZero()) continue;
      // The scheduler counts CPU in thousandths, and all else in whole units.
      pods = std::min(pods, name == model::kCpu ? offered->milliValue() / each.milliValue()
                                                : offered->value() / each.value());
    }
    room.pods += pods;
  }
  return room;
}

}  // namespace vmfit::checks
