#include "core/rules/fixes.h"

#include <algorithm>
#include <cmath>

#include "core/base/bisect.h"
#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/defaults.h"
#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/pod_admission.h"

namespace vmfit::rules {
namespace {

using api::kCpu;
using api::kMemory;
using api::VmiSpec;
using sizing::LimitRangeBreach;
using Kind = LimitRangeBreach::Kind;

bool breaks(const api::PodSpec& pod, const LimitRangeBreach& breach) {
  return std::ranges::any_of(sizing::limitRangeBreaches(pod, std::span(breach.range, 1)),
                             [&](const LimitRangeBreach& each) {
                               return each.container == breach.container && each.resource == breach.resource;
                             });
}

std::optional<std::string> helperFix(const Subject& subject, const RequiredPod& required,
                                     const LimitRangeBreach& breach) {
  const auto setting = helperSettingFor(required.pod, required.phase == Phase::Import, breach,
                                        subject.neighbours().limitRanges);
  if (!setting) return std::nullopt;
  const auto& [type, wanted] = *setting;
  const auto resources =
      fmt::format("{{requests: {}, limits: {}}}", flowMap(wanted.requests), flowMap(wanted.limits));
  if (type.empty())
    return fmt::format("set spec.config.podResourceRequirements of the CDI object to {}", resources);
  return fmt::format(
      "add {{type: {}, resources: {}}} to spec.configuration.supportContainerResources of the KubeVirt "
      "object",
      type, resources);
}

/// The least request that satisfies a minimum or a ratio.
Quantity leastRequest(const LimitRangeBreach& breach) {
  if (breach.kind == Kind::Min) return breach.bound;
  const double thousandths =
      static_cast<double>(breach.limit->milliValue()) * 1000 / static_cast<double>(breach.bound.milliValue());
  return Quantity::ofMilli(checkedTruncate(std::ceil(thousandths)));
}

/// An edit of the VM's own `resources`, if one works.
std::optional<std::string> vmResourcesFix(const Subject& subject, const LimitRangeBreach& breach) {
  const sizing::VmSizing& sized = *subject.sized;
  const std::string& resource = breach.resource;
  const bool memory = resource == kMemory;
  const Quantity asked =
      memory ? std::max(Quantity(sized.guest), sized.vmi.resources.requests.getOrZero(kMemory))
             : sized.compute().requests.getOrZero(resource);
  const auto attempt = [&](api::ResourceList api::Resources::* list, std::string_view label,
                           const Quantity& value) -> std::optional<std::string> {
    const auto result = subject.tryEdit([&](VmiSpec& spec) {
      (spec.resources.*list).set(resource, value);
      if (memory && !subject.vm().instancetype) spec.memory.guest = sized.guest;
    });
    if (!result || breaks(result->pod, breach) || result->vmi.cpu.vcpus() != sized.vmi.cpu.vcpus())
      return std::nullopt;
    const bool pinsGuest = memory && !subject.vm().spec.memory.guest;
    return fmt::format("set domain.resources.{}.{} to {}{}", label, resource, value,
                       pinsGuest ? fmt::format(" and domain.memory.guest to {}", Quantity(sized.guest)) : "");
  };

  if (breach.kind != Kind::Min && (!breach.limit || !sized.vmi.resources.limits.contains(resource))) {
    const Quantity limit = resource == kCpu ? std::max(asked, Quantity::of(sized.vmi.cpu.vcpus())) : asked;
    if (auto fix = attempt(&api::Resources::limits, "limits", limit)) return fix;
  }
  if (breach.kind == Kind::Max || (breach.kind == Kind::Ratio && (!breach.limit || breach.bound.isZero())))
    return std::nullopt;
  const Quantity rest =
      breach.request.value_or(Quantity()) - sized.compute().requests.getOrZero(resource) +
      (memory && !sized.vmi.overcommitGuestOverhead ? Quantity(sized.overhead) : Quantity());
  return attempt(&api::Resources::requests, "requests",
                 roundedForFix(resource, std::max(leastRequest(breach) - rest, Quantity(1_m))));
}

std::string rangeFix(const LimitRangeBreach& breach) {
  const std::string& range = breach.range->meta.ref.name;
  const std::string& resource = breach.resource;
  const Quantity request = breach.request.value_or(Quantity());
  const Quantity limit = breach.limit.value_or(Quantity());
  if (breach.kind == Kind::Min && breach.request) {
    return fmt::format("lower min.{} of the LimitRange {} to {}", resource, range, request);
  }
  if (breach.kind == Kind::Max && breach.limit) {
    // A container without a limit of its own gets the default, which a stored range copies from its max.
    const std::string alsoDefault = request > limit ? fmt::format(" and default.{}", resource) : "";
    return fmt::format("raise max.{}{} of the LimitRange {} to {}", resource, alsoDefault, range,
                       roundedForFix(resource, std::max(request, limit)));
  }
  if (breach.kind == Kind::Ratio && !request.isZero() && !limit.isZero()) {
    return fmt::format("raise maxLimitRequestRatio.{} of the LimitRange {} to {}", resource, range,
                       checkedTruncate(std::ceil(static_cast<double>(limit.milliValue()) /
                                                 static_cast<double>(request.milliValue()))));
  }
  return fmt::format("take {} out of the LimitRange {}", resource, range);
}

}  // namespace

void resizeGuest(VmiSpec& spec, Bytes from, Bytes to) {
  auto& [requests, limits] = spec.resources;
  const auto follow = [&](api::ResourceList& list) {
    const auto old = list.get(kMemory);
    if (!old) return;
    list.set(kMemory, old->bytes() >= from ? old->bytes() - (from - to) : std::min(old->bytes(), to));
  };
  follow(requests);
  follow(limits);
  spec.memory.guest = to;
}

std::string flowMap(const api::ResourceList& list) {
  std::vector<std::string> entries;
  for (const auto& [name, quantity] : list) {
    if (name == kCpu || name == kMemory) entries.push_back(fmt::format("{}: {}", name, quantity));
  }
  return fmt::format("{{{}}}", joined(entries));
}

std::optional<HelperSetting> helperSettingFor(const api::PodSpec& pod, bool ofCdi,
                                              const LimitRangeBreach& breach,
                                              std::span<const api::LimitRange> ranges) {
  const auto type = sizing::supportTypeOf(breach.container);
  const bool configurable = breach.resource == kCpu || breach.resource == kMemory;
  if (!configurable || (type.empty() && !ofCdi)) return std::nullopt;
  api::PodSpec fitted = pod;
  sizing::fitHelpers(fitted, sizing::helperKindOf(fitted), ranges);
  if (breaks(fitted, breach)) return std::nullopt;

  // One setting sizes all containers of a type, so it states every value, and the largest of each.
  api::Resources wanted;
  for (const auto& container : fitted.containers) {
    if (sizing::supportTypeOf(container.name) != type) continue;
    for (const auto list : {&api::Resources::requests, &api::Resources::limits}) {
      for (const auto& [name, value] : container.resources.*list)
        (wanted.*list).set(name, std::max(value, (wanted.*list).getOrZero(name)));
    }
  }
  return HelperSetting{std::string(type), std::move(wanted)};
}

Quantity roundedForFix(std::string_view resource, const Quantity& quantity) {
  return api::isInBytes(resource)
             ? Quantity::of(quantity.bytes().roundedUp(1_Mi).count(), Quantity::Format::Binary)
             : quantity;
}

std::optional<std::string> smallerGuestFix(const Subject& subject,
                                           const std::function<bool(const api::PodSpec&)>& fits) {
  if (!subject.sized || subject.vm().instancetype) return std::nullopt;
  const Bytes guest = subject.sized->guest;
  const Bytes step = std::max(1_Mi, sizing::pageSizeOf(subject.sized->vmi).bytes());
  const auto works = [&](std::int64_t steps) {
    const auto result = subject.tryEdit([&](VmiSpec& spec) { resizeGuest(spec, guest, step * steps); });
    return result && fits(result->pod) && sizing::validationErrors(result->pod).empty();
  };
  // A guest of less than a quarter is another VM, not a fix.
  std::int64_t fitting = std::max<std::int64_t>(guest / step / 4, 1);
  const std::int64_t tooLarge = guest.roundedUp(step) / step;
  if (fitting >= tooLarge || !works(fitting)) return std::nullopt;
  fitting = bisect<std::int64_t>(fitting, tooLarge, 1, works);

  VmiSpec smaller = subject.vm().spec;
  resizeGuest(smaller, guest, step * fitting);
  std::string fix = fmt::format("lower the guest to {}", step * fitting);
  for (const auto& [label, list] :
       {std::pair{"requests", &api::Resources::requests}, std::pair{"limits", &api::Resources::limits}}) {
    const auto value = (smaller.resources.*list).get(kMemory);
    if (value != (subject.vm().spec.resources.*list).get(kMemory))
      fix += fmt::format(" and {}.memory to {}", label, *value);
  }
  return fix;
}

std::string lowDefaultFix(const Subject& subject, const api::Container& container,
                          const api::LimitRange& range, const std::string& resource) {
  const Quantity request = container.resources.requests.getOrZero(resource);
  const std::string inRange = fmt::format("raise default.{} of the LimitRange {} to {}", resource,
                                          range.meta.ref.name, roundedForFix(resource, request));
  if (!subject.sized)
    return fmt::format("give the container a {} limit of at least {}; or {}", resource, request, inRange);
  const LimitRangeBreach asIfMissing{
      .range = &range, .container = container.name, .resource = resource, .kind = Kind::Max};
  const auto own =
      container.name == api::kComputeContainer ? vmResourcesFix(subject, asIfMissing) : std::nullopt;
  return own ? fmt::format("{}; or {}", *own, inRange) : inRange;
}

std::string limitRangeFix(const Subject& subject, const RequiredPod& required,
                          const LimitRangeBreach& breach) {
  std::optional<std::string> own;
  const bool aboutCompute = breach.container.empty() || breach.container == api::kComputeContainer;
  if (!subject.sized) {
    const std::string whose =
        breach.container.empty() ? "the containers" : "the container " + breach.container;
    const char* const advice = breach.kind == Kind::Ratio ? "a request and a limit at most {} times that"
                                                          : "a request and a limit of at {1} {0}";
    own = fmt::format(
        "for {}, give {} {}", breach.resource, whose,
        fmt::format(fmt::runtime(advice), breach.bound, breach.kind == Kind::Min ? "least" : "most"));
  } else if (!aboutCompute) {
    own = helperFix(subject, required, breach);
    if (own) return *own;
  } else if (required.phase == Phase::Start) {
    own = vmResourcesFix(subject, breach);
    if (!own && breach.kind == Kind::Max && breach.resource == kMemory) {
      own = smallerGuestFix(subject, [&](const api::PodSpec& pod) { return !breaks(pod, breach); });
    }
  }
  return own ? fmt::format("{}; or {}", *own, rangeFix(breach)) : rangeFix(breach);
}

}  // namespace vmfit::rules
