#include "core/rules/kata.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::rules {
namespace {

using api::kCpu;
using api::kMemory;
using sizing::KataContext;
using sizing::KataOptions;
using sizing::KataSizing;
using Fixes = std::vector<std::string>;

/// No hypervisor runs in less. Above it, only a class that states its hypervisor's use gets a warning.
constexpr Bytes kLeastVmmMemory = 32_Mi;

std::string describeGuest(const KataSizing& sized) {
  std::vector<std::string> terms;
  terms.reserve(sized.terms.size());
  for (const auto& term : sized.terms) terms.push_back(fmt::format("{} {}", term.name, term.bytes));
  return fmt::format("{} ({})", sized.guest, joined(terms));
}

/// Only a class of the same handler: another may lack the isolation or the devices that the pod chose.
void offerExistingClass(const KataSizing& sized, const KataContext& context, const KataOptions& options,
                        Fixes& fixes) {
  const api::RuntimeClass* own = context.findClass(sized.pod.runtimeClass);
  for (const auto& other : context.classes) {
    if (own == nullptr || other.handler != own->handler || other.overhead == own->overhead) continue;
    if (!withClass(sized, other, options)) continue;
    fixes.push_back(fmt::format("set runtimeClassName to {}", other.meta.ref.name));
    return;
  }
}

void offerDefaultMemory(const KataSizing& sized, Fixes& fixes) {
  const std::string key = sizing::kataAnnotation(api::kKataDefaultMemory);
  if (const auto after = withDefaultMemory(sized)) {
    fixes.push_back(fmt::format("annotate the pod with {}: \"{}\"", key, after->defaultMemory / 1_Mi));
    return;
  }
  if (sized.annotations.contains(key)) return;
  KataSizing enabled = sized;
  enabled.profile.enabledAnnotations.emplace_back(api::kKataDefaultMemory);
  if (const auto after = withDefaultMemory(enabled)) {
    fixes.push_back(
        fmt::format("set default_memory = {} in the nodes' configuration.toml", after->defaultMemory / 1_Mi));
  }
}

/// Where no default_memory is small enough alone, the least of them still makes the other remedy cheap.
void offerBoth(const KataSizing& sized, Fixes& fixes) {
  sizing::KataProfile lean = sized.profile;
  lean.defaultMemory = leastDefaultMemory(lean);
  const KataSizing after = sizeGuest(sized.pod, sized.annotations, lean);
  if (after.guest >= sized.guest || after.deficit() <= Bytes() || after.isTooSmall()) return;
  fixes.push_back(
      fmt::format("set default_memory = {} in the nodes' configuration.toml and raise that overhead to {}",
                  lean.defaultMemory / 1_Mi, overheadNeeded(after)));
}

void offerPodLimit(const KataSizing& sized, const KataContext& context, Fixes& fixes) {
  const auto after = withPodLimit(sized, context.ranges);
  if (!after) return;
  const auto& [requests, limits] = after->pod.podLevel;
  const Quantity memory = limits.getOrZero(kMemory);
  const auto cpu = limits.get(kCpu);
  const auto values = fmt::format("{{{}memory: {}}}", cpu ? fmt::format("cpu: {}, ", *cpu) : "", memory);
  const bool keepsEqual = requests.get(kMemory) == memory;
  fixes.push_back(fmt::format("on Kubernetes 1.34 or later, set spec.resources to {{limits: {}{}}}", values,
                              keepsEqual ? fmt::format(", requests: {{memory: {}}}", memory) : ""));
}

Finding exceedsCgroup(const KataSizing& sized, const KataContext& context, const KataOptions& options) {
  const Bytes shortfall = *sized.shortfall;
  const Bytes vmm = sized.profile.vmmMemory;
  const bool certain = shortfall > Bytes();
  const auto outcome =
      certain ? fmt::format("{} over before the hypervisor's own use", shortfall)
              : fmt::format("that leaves {} for a hypervisor that needs about {}", shortfall * -1, vmm);
  Fixes fixes;
  offerExistingClass(sized, context, options, fixes);
  fixes.push_back(fmt::format("raise overhead.podFixed.memory of RuntimeClass {} to {}",
                              sized.pod.runtimeClass, overheadNeeded(sized)));
  offerBoth(sized, fixes);
  offerDefaultMemory(sized, fixes);
  offerPodLimit(sized, context, fixes);
  return {
      .rule = Rule::KataGuestExceedsCgroup,
      .severity = certain ? Severity::Error : Severity::Warning,
      .message = fmt::format("the guest has {} and the pod's cgroup {} (limits {}, overhead {}): {}, so the "
                             "host kills the VM once the guest has touched its memory",
                             describeGuest(sized), *sized.cgroup, *sized.cgroup - sized.overhead(),
                             sized.overhead(), outcome),
      .fix = fmt::format("to leave {} for the hypervisor, {}", vmm, joined(fixes, "; or "))};
}

Finding starved(const KataSizing& sized) {
  const Bytes requested = sized.promised();
  return {
      .rule = Rule::KataGuestTooSmall,
      .message = fmt::format("the pod limits its CPU and not its memory, so the guest has overhead_memory "
                             "alone: {}, for containers that request {}",
                             sized.guest, requested),
      .fix = requested.isZero() ? "give each container a memory limit"
                                : "give each container a memory limit of at least its request"};
}

Finding tooSmall(const KataSizing& sized) {
  const Bytes promised = sized.promised();
  Fixes fixes;
  if (!sized.terms.empty() && sized.terms.back().name == "max-memory") {
    fixes.emplace_back("raise default_maxmemory in the nodes' configuration.toml, or set it to 0");
  } else if (!sized.cgroup) {
    fixes.emplace_back(sized.profile.ignoresLimits()
                           ? "give each container a memory limit, and set default_memory to their sum"
                           : "give each container a memory limit: Kata never looks at requests");
  } else {
    offerDefaultMemory(sized, fixes);
    fixes.push_back(fmt::format("lower the containers' memory limits to {} in all", sized.guest));
  }
  return {.rule = Rule::KataGuestTooSmall,
          .severity = Severity::Warning,
          .message = fmt::format(
              "the guest has {}, but its containers are promised {}{}", describeGuest(sized), promised,
              sized.profile.ignoresLimits() ? ": CRI-O does not tell Kata the pod's limits" : ""),
          .fix = joined(fixes, "; or ")};
}

Finding sandboxFails(const KataSizing& sized) {
  // kata-deploy can enable more annotations than it ships, and nothing in a cluster shows that.
  const bool aboutEnabling = sized.failsOnDisabledAnnotation;
  const bool guessed = aboutEnabling && !sized.profile.enabledAnnotationsAreStated;
  return {.rule = Rule::PodRefused,
          .severity = guessed ? Severity::Warning : Severity::Error,
          .message = fmt::format("Kata{} does not start the pod: {}", guessed ? ", as shipped," : "",
                                 sized.sandboxFailure),
          .fix = aboutEnabling
                     ? "remove the annotation, or add it to enable_annotations on the nodes and to the "
                       "class's vmfit.io/kata-enable-annotations"
                     : "correct or remove the annotation"};
}

}  // namespace

std::vector<Finding> checkKata(const api::Meta& workload, const KataSizing& sized, const KataContext& context,
                               const KataOptions& options) {
  std::vector<Finding> findings;
  if (sized.isRemote()) return findings;
  if (!sized.sandboxFailure.empty() && !sized.guest.isZero()) findings.push_back(sandboxFails(sized));
  const Bytes room = sized.profile.vmmMemoryIsStated ? sized.profile.vmmMemory : kLeastVmmMemory;
  if (sized.shortfall && *sized.shortfall + room > Bytes())
    findings.push_back(exceedsCgroup(sized, context, options));
  if (sized.isTooSmall()) findings.push_back(sized.isStarved() ? starved(sized) : tooSmall(sized));

  const auto app = std::ranges::find(sized.pod.containers, api::Container::Role::App, &api::Container::role);
  for (Finding& finding : findings) {
    finding.object = workload.ref;
    finding.source = workload.source.at(app == sized.pod.containers.end() ? 0 : app->line);
  }
  return findings;
}

}  // namespace vmfit::rules
