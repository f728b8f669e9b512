#include "query/diff/restart.h"

#include <algorithm>
#include <tuple>

#include "core/api/by_ref.h"
#include "core/cluster/schedulable_pods.h"
#include "core/manifest/json.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::diff {
namespace {

using cluster::Replicas;

enum class Edit : std::uint8_t { Untouched, Changed, Added };

/// As a text to compare.
std::string placementOf(const api::Workload& workload, const sizing::Environment& env) {
  std::string text;
  const auto pod = env.context->nodes().empty() ? std::nullopt : cluster::nextPodOf(workload, env);
  if (!pod) return text;
  manifest::JsonWriter json(text);
  api::writeScheduling(json.beginObject(), pod->scheduling);
  for (const api::Labels* labels : {&pod->nodeSelector, &pod->labels}) {
    for (const auto& [key, value] : labels->entries) json.member(key, value);
  }
  return text;
}

/// Both are sized in one cluster, so that only an edit of the workload counts.
Edit editOf(const api::Workload* old, const api::Workload& now, const sizing::Environment& env) {
  if (old == nullptr) return Edit::Added;
  const auto totalsOf = [&](const api::Workload& workload) {
    return checked([&] { return sizing::podTotals(cluster::podOf(workload, env).value_or(api::PodSpec())); })
        .value_or(api::Resources());
  };
  const bool same =
      old == &now || (old->replicas >= now.replicas && old->stopped == now.stopped &&
                      totalsOf(*old) == totalsOf(now) && placementOf(*old, env) == placementOf(now, env));
  return same ? Edit::Untouched : Edit::Changed;
}

/// Where there is not room for all, the one to lose is the one that the change brought or edited.
void putUntouchedFirst(std::vector<Replicas>& now, std::span<const Replicas> old,
                       const sizing::Environment& env, const cluster::ForEach& forEach) {
  api::ByRef<std::size_t> places;
  for (std::size_t i = old.size(); i-- > 0;) places[old[i].workload->meta.ref] = i;
  std::vector<std::pair<std::tuple<bool, Edit, std::size_t>, Replicas>> ranked(now.size());
  forEach(now.size(), [&](std::size_t i) {
    const auto place = places.find(now[i].workload->meta.ref);
    const bool isNew = place == places.end();
    const Edit edit = editOf(isNew ? nullptr : old[place->second].workload, *now[i].workload, env);
    ranked[i].first = {now[i].state == Replicas::State::Stopped, edit, isNew ? i : place->second};
    ranked[i].second = std::move(now[i]);
  });
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
  std::ranges::transform(ranked, now.begin(), [](auto& each) { return std::move(each.second); });
}

}  // namespace

Clusters restartAll(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                    const cluster::ForEach& forEach) {
  auto old = cluster::replicasOf(before.sizable, before.env);
  auto now = cluster::replicasOf(after.sizable, after.env);
  // Two dumps each have a status of their own. Otherwise the one status counts the earlier pods.
  const auto sharesStatus = [&](const api::Quota& quota) {
    const api::NamespaceContext& ns = before.env.context->in(quota.meta.ref.ns);
    const auto* external = api::findNamed(ns.externalQuotas, quota.meta.ref.name);
    const api::Quota* same = external && external->meta.ref == quota.meta.ref
                                 ? &external->value.quota
                                 : api::findNamed(ns.quotas, quota.meta.ref.name);
    return same != nullptr && same->used == quota.used;
  };
  Clusters clusters{cluster::ClusterState(before.env), cluster::ClusterState(after.env)};
  clusters.before.release(old, before.env, {}, forEach);
  clusters.after.release(old, before.env, sharesStatus, forEach);
  clusters.after.release(now, after.env, std::not_fn(sharesStatus), forEach);
  std::ranges::for_each(old, cluster::markPending);
  std::ranges::for_each(now, cluster::markPending);
  putUntouchedFirst(now, old, after.env, forEach);
  clusters.before.book(old, forEach);
  clusters.after.book(now, forEach);
  clusters.before.schedule(before.sizable, old, forEach);
  clusters.after.schedule(after.sizable, now, forEach);
  return clusters;
}

}  // namespace vmfit::diff
