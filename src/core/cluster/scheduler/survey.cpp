#include "core/cluster/scheduler/survey.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/text.h"

namespace vmfit::cluster {
namespace {

bool endsByItself(const Rejection& rejection) {
  if (rejection.filter == Filter::Taint) return rejection.name.starts_with("node.kubernetes.io/");
  return rejection.filter == Filter::Cordon || rejection.filter == Filter::Room;
}

/// Greater is nearer: one that is only full, then one that is away for a while, then one that is too small.
/// Of the rest, that with the fewest reasons, the latest filter and the most memory.
auto closenessOf(const std::vector<Rejection>& rejections, NodeId node, const WhatIf& cluster) {
  const Filter first = rejections.front().filter;
  const Amount used = first == Filter::Size ? cluster.requested(node, api::kMemory) : 0;
  return std::tuple(std::min(first, Filter::Cordon), first == Filter::Room,
                    std::ranges::all_of(rejections, endsByItself), first == Filter::Size,
                    -std::ssize(rejections), first, cluster.free(node, api::kMemory) + used);
}

std::string listOf(std::vector<std::string> parts) {
  std::string last = std::move(parts.back());
  parts.pop_back();
  return parts.empty() ? last : fmt::format("{} and {}", joined(parts), last);
}

std::vector<std::string> groupsOf(const Survey& survey) {
  constexpr std::size_t kMostGroups = 5;
  std::vector<std::string> groups;
  std::int64_t others = 0;
  for (const auto& [rejection, count] : survey.removed) {
    if (groups.size() < kMostGroups) {
      groups.push_back(fmt::format("{} {}", count, describe(rejection, count > 1)));
    } else {
      others += count;
    }
  }
  if (others > 0)
    groups.push_back(fmt::format("{} more {} other reasons", others, others > 1 ? "have" : "has"));
  return groups;
}

void count(Survey& survey, const Rejection& rejection) {
  auto group = std::ranges::find(survey.removed, rejection, &std::pair<Rejection, std::int64_t>::first);
  if (group == survey.removed.end()) group = survey.removed.emplace(group, rejection, 0);
  ++group->second;
}

}  // namespace

std::optional<Survey> surveyNodes(const NodeFilter& filter) {
  const WhatIf& cluster = filter.cluster();
  Survey survey;
  std::optional<decltype(closenessOf({}, 0, cluster))> closest;
  for (NodeId node = 0; node < cluster.state().size(); ++node) {
    std::vector<Rejection> rejections = filter.rejections(node);
    if (rejections.empty()) return std::nullopt;
    if (rejections.front().filter != Filter::Source) count(survey, rejections.front());
    const auto closeness = closenessOf(rejections, node, cluster);
    if (closeness <= closest) continue;
    closest = closeness;
    survey.nearest = node;
    survey.ofNearest = std::move(rejections);
  }
  std::ranges::stable_sort(survey.removed, std::greater(), &std::pair<Rejection, std::int64_t>::second);
  if (const Filter cause = survey.cause().filter; cause >= Filter::Size || cause == Filter::Device)
    survey.shortages = filter.shortages(survey.nearest, cause != Filter::Room);
  return survey;
}

std::string describe(const Survey& survey, const NodeState& nodes) {
  if (survey.cause().filter == Filter::Source) return "the cluster has no other node";
  const std::string& nearest = nodes.node(survey.nearest).meta.ref.name;
  std::vector<std::string> reasons;
  reasons.reserve(survey.ofNearest.size());
  for (const Rejection& each : survey.ofNearest) reasons.push_back(describe(each));
  const bool isShort = !survey.shortages.empty();
  const std::string why = isShort ? describe(survey.shortages) : listOf(reasons);

  std::int64_t count = 0;
  for (const auto& [rejection, removed] : survey.removed) count += removed;
  if (count == 1) return fmt::format("{}{}{} {}", isShort ? "on " : "", nearest, isShort ? "," : "", why);
  const std::string_view other = std::cmp_less(count, nodes.size()) ? "other " : "";
  const bool allAlike = survey.removed.size() == 1;
  const std::string counts =
      allAlike ? fmt::format("{} {}nodes {}", count == 2 ? "both" : fmt::format("all {}", count), other,
                             describe(survey.cause(), true))
               : fmt::format("of {} {}nodes, {}", count, other, listOf(groupsOf(survey)));
  if (isShort) return fmt::format("{}; on {}, the closest, {}", counts, nearest, why);
  return allAlike && reasons.size() == 1
             ? counts
             : fmt::format("{}; the closest is {}, which {}", counts, nearest, why);
}

}  // namespace vmfit::cluster
