#include "core/sizing/kata/guest.h"

#include <algorithm>

#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::sizing {
namespace {

using api::Container;
using api::KataRuntime;
using api::kCpu;
using api::kMemory;
using api::PodSpec;
using api::ResourceList;

/// The configuration after the pod's annotations.
struct Boot {
  Term memory;
  Millicores vcpus;
  std::optional<Bytes> memoryOverhead;
};

/// A plain number counts MiB. Only runtime-rs takes a unit.
std::optional<Bytes> parseMemory(std::string_view text, bool takesUnit) {
  const bool plain = text.find_first_not_of("0123456789") == std::string_view::npos;
  if (!plain && !takesUnit) return std::nullopt;
  if (text.ends_with('B')) text.remove_suffix(1);
  const auto size = Quantity::parse(text);
  if (!size || size->isNegative()) return std::nullopt;
  const std::int64_t mebibytes = plain ? size->value() : size->bytes() / 1_Mi;
  return mebibytes <= UINT32_MAX ? std::optional(1_Mi * mebibytes) : std::nullopt;
}

/// The value of an annotation that the runtime will act on. Go fails on the others; runtime-rs skips them.
const std::string* enabledAnnotation(KataSizing& sizing, std::string_view name) {
  const std::string key = kataAnnotation(name);
  const std::string* value = sizing.annotations.find(key);
  if (value == nullptr || sizing.profile.enables(name)) return value;
  if (sizing.profile.runtime == KataRuntime::Go) {
    sizing.sandboxFailure = fmt::format("annotation {} is not enabled", key);
    sizing.failsOnDisabledAnnotation = true;
  } else {
    sizing.assumptions.push_back(fmt::format("{} is not enabled, so runtime-rs ignores it", key));
  }
  return nullptr;
}

Boot bootOf(KataSizing& sizing) {
  const KataProfile& profile = sizing.profile;
  const bool isRust = profile.runtime == KataRuntime::Rust;
  Boot boot{{"default-memory", profile.defaultMemory, "default_memory"}, profile.defaultVcpus};
  const auto refuse = [&](std::string_view name, std::string_view why) {
    sizing.sandboxFailure = fmt::format("annotation {} {}", kataAnnotation(name), why);
    sizing.failsOnDisabledAnnotation = false;
  };

  if (const std::string* text = enabledAnnotation(sizing, api::kKataDefaultMemory)) {
    const auto size = parseMemory(*text, isRust);
    const Bytes least = leastDefaultMemory(profile);
    if (size && *size >= least) {
      boot.memory = {"default-memory", *size, "the pod's default_memory annotation"};
    } else {
      refuse(api::kKataDefaultMemory, fmt::format("must be a number of MiB, at least {}", least / 1_Mi));
    }
  }
  if (const std::string* text = enabledAnnotation(sizing, api::kKataDefaultVcpus)) {
    const auto count = Quantity::parse(*text);
    const bool plain = text->find_first_not_of("0123456789.") == std::string::npos;
    if (!plain || !count || *count > Quantity::of(UINT16_MAX)) {
      refuse(api::kKataDefaultVcpus, "must be a number, such as 2 or 0.5");
    } else if (!count->isZero()) {
      boot.vcpus = count->millicores();
    }
  }
  if (const std::string* text = enabledAnnotation(sizing, api::kKataMemoryOverhead)) {
    if (profile.subtractsOverhead) boot.memoryOverhead = parseMemory(*text, false);
    if (isRust && !profile.subtractsOverhead) refuse(api::kKataMemoryOverhead, "is unknown to runtime-rs");
  }
  return boot;
}

void addTerm(KataSizing& sizing, Term term) {
  if (term.bytes.isZero()) return;
  sizing.guest += term.bytes;
  sizing.terms.push_back(std::move(term));
}

void addDefaultMemory(KataSizing& sizing, const Boot& boot) {
  sizing.defaultMemory = boot.memory.bytes;
  addTerm(sizing, boot.memory);
}

std::int64_t wholeVcpus(Millicores cpu) { return std::max(cpu, 1000_m).roundedUp(1000_m) / 1000_m; }

/// The kubelet hands the pod-level limit to each container that has none of its own.
Quantity limitOf(const Container& container, const PodSpec& pod, std::string_view resource) {
  const Quantity own = container.resources.limits.getOrZero(resource);
  return own.isZero() ? pod.podLevel.limits.getOrZero(resource) : own;
}

/// Plugged memory stays, so the guest is as large as its containers ever needed at once.
Bytes peakMemory(const PodSpec& pod, bool withHugepages) {
  PodSpec seen;
  for (const Container& container : pod.containers) {
    Quantity memory = limitOf(container, pod, kMemory);
    for (const auto& [name, limit] : container.resources.limits) {
      if (withHugepages && isHugepages(name)) memory += limit;
    }
    seen.containers.push_back({.role = container.role, .resources = {.limits = {{kMemory, memory}}}});
  }
  return containerTotals(seen).limits.getOrZero(kMemory).bytes();
}

void sizeByHotplug(KataSizing& sizing, const Boot& boot) {
  const PodSpec& pod = sizing.pod;
  const KataProfile& profile = sizing.profile;
  addDefaultMemory(sizing, boot);

  const Bytes memory = peakMemory(pod, false);
  Bytes plugged = peakMemory(pod, true);
  const bool inherits = memory != containerTotals(pod).limits.getOrZero(kMemory).bytes();
  addTerm(sizing, {"limits", memory,
                   inherits ? "the containers' limits.memory, with the pod's for each that has none"
                            : "the containers' limits.memory, at their peak"});
  addTerm(sizing, {"hugepages", plugged - memory, "the containers' hugepages limits"});
  if (boot.memoryOverhead) {
    const Bytes spare = std::clamp(boot.memory.bytes - *boot.memoryOverhead, Bytes(), plugged);
    addTerm(sizing, {"memory-overhead", spare * -1, "default_memory beyond the memory_overhead annotation"});
    plugged -= spare;
  }
  addTerm(sizing, {"rounding", plugged.roundedDown(1_Mi).roundedUp(profile.memoryBlock) - plugged,
                   fmt::format("memory is plugged in blocks of {}", profile.memoryBlock)});
  const Bytes ceiling = std::max(profile.maxMemory, boot.memory.bytes);
  if (!profile.maxMemory.isZero() && sizing.guest > ceiling) {
    addTerm(sizing, {"max-memory", ceiling - sizing.guest, "default_maxmemory"});
  }

  Millicores cpu = boot.vcpus;  // unlike memory, vCPUs are removed when an init container ends
  for (const Container& container : pod.containers) {
    if (container.role != Container::Role::Init) cpu += limitOf(container, pod, kCpu).millicores();
  }
  sizing.vcpus = wholeVcpus(cpu);
}

void sizeAtBoot(KataSizing& sizing, const Boot& boot) {
  const KataProfile& profile = sizing.profile;
  const ResourceList limits =
      profile.ignoresLimits() ? ResourceList() : podTotalsWithoutOverhead(sizing.pod).limits;
  const Bytes memory = limits.getOrZero(kMemory).bytes();
  const Millicores cpu = limits.getOrZero(kCpu).millicores();

  if (profile.rule == KataRule::StaticOverhead && (memory >= 1_Mi || !cpu.isZero())) {
    addTerm(sizing, {"overhead-memory", profile.overheadMemory, "overhead_memory"});
    sizing.vcpus = wholeVcpus(profile.overheadVcpus + cpu);
  } else {
    addDefaultMemory(sizing, boot);
    sizing.vcpus = wholeVcpus(boot.vcpus + cpu);
  }
  if (profile.ignoresLimits()) sizing.terms.front().because += "; CRI-O does not tell Kata the pod's limits";

  const bool ofPod = sizing.pod.podLevel.limits.contains(kMemory);
  addTerm(sizing,
          {"limits", memory, ofPod ? "spec.resources.limits.memory" : "the containers' limits.memory"});
  const Bytes step = profile.runtime == KataRuntime::Rust ? 2_Mi : 1_Mi;
  addTerm(sizing, {"rounding", memory.roundedDown(1_Mi).roundedUp(step) - memory,
                   fmt::format("the runtime counts in steps of {}", step)});
  if (sizing.guest.isZero()) sizing.sandboxFailure = "the guest would have no memory";
}

}  // namespace

Bytes KataSizing::promised() const {
  const Quantity ofContainers = containerTotals(pod).limits.getOrZero(kMemory);
  // A pod-level value may be there to make room on the host, so it speaks only for unlimited containers.
  const auto unlimited = [](const Container& each) {
    return each.resources.limits.getOrZero(kMemory).isZero();
  };
  const auto ofPod = podTotalsWithoutOverhead(pod);
  if (std::ranges::any_of(pod.containers, unlimited)) {
    return std::max(ofPod.requests.getOrZero(kMemory), ofPod.limits.getOrZero(kMemory))
        .bytes()
        .roundedDown(1_Mi);
  }
  return std::min(ofContainers, ofPod.limits.getOrZero(kMemory)).bytes().roundedDown(1_Mi);
}

bool KataSizing::isStarved() const {
  return profile.rule == KataRule::StaticOverhead && defaultMemory.isZero() &&
         guest == profile.overheadMemory;
}

std::string kataAnnotation(std::string_view name) {
  return fmt::format("{}{}", api::kKataAnnotationPrefix, name);
}

Bytes leastDefaultMemory(const KataProfile& profile) {
  return profile.runtime == KataRuntime::Go ? 256_Mi : 64_Mi;
}

KataSizing sizeGuest(PodSpec pod, api::Labels annotations, KataProfile profile) {
  KataSizing sizing{
      .pod = std::move(pod), .annotations = std::move(annotations), .profile = std::move(profile)};
  sizing.assumptions = sizing.profile.assumptions;
  sizing.cgroup = podCgroupMemoryLimit(sizing.pod);
  if (sizing.isRemote()) return sizing;

  const Boot boot = bootOf(sizing);
  if (sizing.profile.rule == KataRule::Hotplug) {
    sizeByHotplug(sizing, boot);
  } else {
    sizeAtBoot(sizing, boot);
  }
  if (sizing.cgroup) sizing.shortfall = sizing.guest - *sizing.cgroup;
  return sizing;
}

}  // namespace vmfit::sizing
