#include "query/diff/diff.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "query/diff/matching.h"
#include "query/diff/restart.h"
#include "query/diff/rollout.h"
#include "query/diff/snapshot.h"
#include "query/diff/totals.h"

namespace vmfit::diff {
namespace {

std::vector<Delta> deltasOf(const std::vector<Snapshot::Figure>& before,
                            const std::vector<Snapshot::Figure>& after) {
  std::vector<Delta> deltas;
  for (const auto& now : after) {
    const auto old = std::ranges::find(before, now.name, &Snapshot::Figure::name);
    if (old == before.end()) {
      deltas.push_back({now.name, now.unit, std::nullopt, now.value});
    } else if (old->value != now.value) {
      deltas.push_back({now.name, now.unit, old->value, now.value});
    }
  }
  for (const auto& old : before) {
    if (std::ranges::find(after, old.name, &Snapshot::Figure::name) == after.end())
      deltas.push_back({old.name, old.unit, old.value, std::nullopt});
  }
  return deltas;
}

/// A message holds figures that move with any change, so it takes no part in a finding's identity.
std::vector<rules::Finding> findingsOnlyIn(const Snapshot& one, const Snapshot& other) {
  std::vector<rules::Finding> only;
  std::ranges::copy_if(one.findings, std::back_inserter(only), [&](const rules::Finding& each) {
    return std::ranges::none_of(other.findings, [&](const rules::Finding& rival) {
      return rival.rule == each.rule && rival.phase == each.phase && rival.severity == each.severity;
    });
  });
  return only;
}

Bytes requestOf(const std::optional<Standing>& standing) {
  return standing && standing->pod ? standing->pod->request * standing->replicas : Bytes();
}

/// Throws Overflow.
std::unique_ptr<Change> changeOf(const Match& match, const Snapshot& before, const Snapshot& after,
                                 const sizing::Environment& env) {
  Change change{.before = match.was,
                .after = match.is,
                .values = deltasOf(before.values, after.values),
                .terms = deltasOf(before.terms, after.terms),
                .gained = findingsOnlyIn(after, before)};
  // `check` says nothing of the later life of a VM that does not start.
  if (match.is && match.is->outlook != Outlook::Blocked) change.resolved = findingsOnlyIn(before, after);
  if (match.was == match.is && change.values.empty() && change.terms.empty() && change.gained.empty() &&
      change.resolved.empty())
    return nullptr;

  change.ref = match.latest().meta.ref;
  change.source = match.latest().meta.source;
  change.requestChange = requestOf(match.is) - requestOf(match.was);
  std::ranges::stable_sort(change.terms, std::greater(),
                           [](const Delta& each) { return std::abs(each.change()); });
  if (match.before && match.after) change.applies = rolloutOf(change, *match.before, *match.after, env);
  if (change.loss() != Change::Loss::None) {
    change.reason = after.obstacle;
    change.fix = after.fix;
  }
  return std::make_unique<Change>(std::move(change));
}

Result<void> compare(Match& match, const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                     const Clusters& clusters) {
  const auto old = match.before ? snapshotOf(*match.before, before.env, clusters.before) : Snapshot();
  if (!old) return fail(old.error());
  auto now = match.after ? snapshotOf(*match.after, after.env, clusters.after) : Snapshot();
  if (!now) return fail(now.error());
  if (match.before) match.was = old->standing;
  if (match.after) match.is = now->standing;
  match.assumptions = std::move(now->assumptions);
  return checked([&] { return changeOf(match, *old, *now, after.env); })
      .map([&](std::unique_ptr<Change>&& change) { match.change = std::move(change); });
}

std::vector<cluster::LostDrain> lostDrainsOf(const Clusters& clusters, const cluster::ForEach& forEach) {
  std::vector<std::optional<cluster::LostDrain>> all(clusters.after.context().nodes().size());
  forEach(all.size(), [&](std::size_t node) {
    // A size that overflows is reported with its workload.
    all[node] =
        checked([&] { return lostDrainOf(node, clusters.before, clusters.after); }).value_or(std::nullopt);
  });
  std::vector<cluster::LostDrain> lost;
  for (auto& each : all) {
    if (each) lost.push_back(std::move(*each));
  }
  return lost;
}

}  // namespace

Result<Difference> diff(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                        const cluster::ForEach& forEach) {
  return checked([&] {
    const Clusters clusters = restartAll(before, after, forEach);
    Matching matching = matchWorkloads(before.selected, after.selected);
    forEach(matching.matches.size(), [&](std::size_t i) {
      Match& match = matching.matches[i];
      if (const auto done = compare(match, before, after, clusters); !done)
        match.failure = done.error().message;
    });
    Difference difference = sumUp(std::move(matching), before.env, after.env);
    difference.lostDrains = lostDrainsOf(clusters, forEach);
    return difference;
  });
}

}  // namespace vmfit::diff
