#include "query/diff/matching.h"

#include <algorithm>
#include <utility>

#include "core/api/by_ref.h"

namespace vmfit::diff {
namespace {

/// The positions of the matches of each name.
using Namesakes = api::ByRef<std::vector<std::size_t>>;

void place(const api::Workload& workload, const api::Workload* Match::* side, Namesakes& byRef,
           Matching& matching) {
  std::vector<Match>& all = matching.matches;
  std::vector<std::size_t>& namesakes = byRef[workload.meta.ref];
  auto at = namesakes.begin();
  if (!workload.hasFixedName())
    at = std::ranges::partition_point(namesakes, [&](std::size_t i) { return all[i].*side != nullptr; });
  if (at == namesakes.end()) {
    at = namesakes.insert(at, all.size());
    all.emplace_back();
  }
  if (const auto* earlier = std::exchange(all[*at].*side, &workload)) matching.shadowed.push_back(earlier);
}

}  // namespace

Matching matchWorkloads(std::span<const api::Workload* const> before,
                        std::span<const api::Workload* const> after) {
  Matching matching;
  matching.matches.reserve(std::max(before.size(), after.size()));
  Namesakes byRef(matching.matches.capacity());
  for (const api::Workload* workload : before) place(*workload, &Match::before, byRef, matching);
  for (const api::Workload* workload : after) place(*workload, &Match::after, byRef, matching);
  for (Match& match : matching.matches) {
    if (match.latest().ownerKind.empty()) continue;
    const api::ObjectRef owner = match.latest().owner();
    match.countedByOwner = byRef.contains(owner);
  }
  return matching;
}

}  // namespace vmfit::diff
