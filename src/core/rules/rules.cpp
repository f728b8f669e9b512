#include "core/rules/rules.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace vmfit::rules {
namespace {

constexpr auto kRules = std::to_array<RuleInfo>({
    {Rule::VmRefused, "vm-refused", "KubeVirt or the API server refuses the VM or its pod"},
    {Rule::UnresolvedReference, "unresolved-reference", "The VM names an object that was not found"},
    {Rule::LimitRangeMin, "limitrange-min", "A pod asks for less than a LimitRange allows"},
    {Rule::LimitRangeMax, "limitrange-max", "A pod asks for more than a LimitRange allows"},
    {Rule::LimitRangeRatio, "limitrange-ratio", "A limit is too far above its request for a LimitRange"},
    {Rule::QuotaExceeded, "quota-exceeded", "A pod does not fit in what a ResourceQuota has left"},
    {Rule::QuotaMissingLimit, "quota-missing-limit", "A container lacks a value that a ResourceQuota counts"},
    {Rule::NodeTooSmall, "node-too-small", "No node can hold a pod, even when empty"},
    {Rule::MemlockTooLow, "memlock-too-low", "The memory lock limit is below what libvirt demands"},
    {Rule::OverheadTooLow, "overhead-too-low", "The memory limit leaves too little room beside the guest"},
    {Rule::HotplugUnavailable, "hotplug-unavailable", "Memory or a volume cannot be added to the running VM"},
    {Rule::KataGuestExceedsCgroup, "kata-guest-exceeds-cgroup", "A Kata guest is larger than its cgroup"},
    {Rule::UnitTypo, "unit-typo", "A size has a unit that was probably not meant"},
    {Rule::UnknownField, "unknown-field", "A field that bears on size is misspelt or misplaced"},
    {Rule::PinnedMemoryOvercommitted, "pinned-memory-overcommitted",
     "A device pins more than the pod requests"},
    {Rule::KataGuestTooSmall, "kata-guest-too-small", "A Kata guest is smaller than its containers need"},
    {Rule::PodRefused, "pod-refused", "The API server or Kata refuses the pod"},
    {Rule::LockPadding, "lock-padding", "RAM is reserved only to obtain a lock limit"},
    {Rule::OverheadMissing, "overhead-missing", "A VM runs without overhead that vmfit was to add"},
});

static_assert(std::ranges::all_of(kRules, [](const RuleInfo& info) {
  return &kRules.at(static_cast<std::size_t>(info.rule)) == &info;
}));

}  // namespace

std::span<const RuleInfo> allRules() { return kRules; }

std::string_view idOf(Rule rule) { return kRules.at(static_cast<std::size_t>(rule)).id; }

Result<Rule> ruleWithId(std::string_view id) {
  std::vector<std::string_view> ids;
  for (const RuleInfo& info : kRules) {
    if (info.id == id) return info.rule;
    ids.push_back(info.id);
  }
  if (const auto meant = nearest(id, ids); !meant.empty())
    return fail("unknown rule \"{}\"; did you mean {}?", id, meant);
  return fail("unknown rule \"{}\"; the rules are {}", id,
              joined(std::vector<std::string>(ids.begin(), ids.end())));
}

std::string_view nameOf(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string_view nameOf(Phase phase) {
  constexpr std::array kNames{"start", "migration", "hotplug", "import"};
  return kNames.at(static_cast<std::size_t>(phase));
}

bool silences(const api::Labels& annotations, Rule rule) {
  const std::string* list = annotations.find("vmfit.io/ignore");
  return list && std::ranges::count(wordsOf(*list), idOf(rule)) > 0;
}

}  // namespace vmfit::rules
