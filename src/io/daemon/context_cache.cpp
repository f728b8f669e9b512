#include "io/daemon/context_cache.h"

#include <algorithm>
#include <functional>

#include "core/base/text.h"
#include "io/daemon/log.h"
#include "io/daemon/watch_log.h"

namespace vmfit::daemon {
namespace {

constexpr int kGracesForSizes = 30;

constexpr MetricName kObjects{"vmfit_cache_objects", "Objects seen, for kinds that the cluster has."};
constexpr MetricName kUnreadable{"vmfit_cache_unreadable_objects",
                                 "Objects that are ignored because they cannot be read."};
constexpr MetricName kVersion{"vmfit_cache_resource_version",
                              "The newest resource version seen. Replicas should agree."};
constexpr MetricName kLists{"vmfit_cache_lists_total",
                            "Full lists: one at the start, and one after a fault."};

}  // namespace

Result<api::ContextObject> readContextObject(const manifest::Value& object) {
  auto read =
      api::readObject(object, {.apiVersion = object.stringAt("apiVersion"), .kind = object.stringAt("kind")});
  if (!read) return fail(read.error());
  auto* context = *read ? std::get_if<api::ContextObject>(&**read) : nullptr;
  if (!context) return fail("a {} has no bearing on sizes", object.stringAt("kind"));
  return std::move(*context);
}

bool decidesSizes(std::string_view kind) {
  return isAnyOf(kind, {"KubeVirt", "OverheadPolicy", "Namespace"});
}

ContextCache::ContextCache(kube::Client& client, std::span<const std::string_view> kinds,
                           const kube::WatchOptions& options, OnChange onChange)
    : onChange_(std::move(onChange)), startupGrace_(2 * options.longestPause) {
  const kube::Informer<api::ContextObject>::Handlers handlers{
      readContextObject, std::bind_front(&ContextCache::apply, this), logWatchState};
  for (const std::string_view name : kinds) {
    const api::Kind& kind = *api::kindNamed(name);
    informers_.emplace_back(client, kube::Query{{kind.apiVersion, kind.name, kind.plural}}, handlers,
                            options);
  }
}

void ContextCache::apply(std::span<kube::Change<api::ContextObject>> changes,
                         const kube::SyncStatus& status) {
  const std::string_view kind = status.resource.kind;
  for (const auto& change : changes) {
    if (!change.error) continue;
    log(Level::Warning, "ignoring an object that cannot be read",
        {{"kind", kind}, {"name", change.key.qualifiedName()}, {"error", change.error->message}});
  }
  const std::unique_lock lock(mutex_);
  for (auto& change : changes) {
    if (change.value)
      context_.add(std::move(*change.value));
    else
      context_.remove({std::string(kind), change.key.ns, change.key.name});
  }
  if (!firstList_) firstList_ = std::chrono::steady_clock::now();
  if (onChange_ && !std::ranges::all_of(changes, &kube::Change<api::ContextObject>::isDeleted))
    onChange_(kind, context_);
}

ContextCache::View ContextCache::view() const {
  View view{std::shared_lock(mutex_), context_};
  for (const auto& informer : informers_) {
    if (const kube::SyncStatus status = informer.status(); !status.isCurrent())
      view.stale.push_back({status.resource.kind, status.describe(), status.hasListed(), status.objects > 0});
  }
  return view;
}

Result<void> ContextCache::ready() const {
  const View now = view();
  if (now.stale.size() == informers_.size()) return fail("{}", now.stale.front().why);
  const auto waited =
      firstList_ ? std::chrono::steady_clock::now() - *firstList_ : std::chrono::nanoseconds();
  for (const auto& informer : informers_) {
    const kube::SyncStatus status = informer.status();
    // Without these a new replica would size VMs wrongly, and a rollout would end the ones that do not.
    const int graces = decidesSizes(status.resource.kind) ? kGracesForSizes : 1;
    if (status.state == kube::WatchState::Starting && waited <= startupGrace_ * graces)
      return fail("{}", status.describe());
  }
  return {};
}

std::string ContextCache::describeStale() const {
  std::string lines;
  for (const View now = view(); const api::StaleKind& each : now.stale) lines += each.why + "\n";
  return lines;
}

void ContextCache::report(Scrape& scrape) const {
  for (const auto& informer : informers_) {
    const kube::SyncStatus status = informer.status();
    const MetricLabels labels{{"kind", std::string(status.resource.kind)}};
    scrape.gauge(kSynced, labels, status.isCurrent() ? 1 : 0);
    scrape.counter(kLists, labels, static_cast<double>(status.lists));
    if (status.state == kube::WatchState::Absent) continue;
    scrape.gauge(kObjects, labels, static_cast<double>(status.objects));
    scrape.gauge(kUnreadable, labels, static_cast<double>(status.unreadable));
    scrape.gauge(kVersion, labels, status.newestVersion);
  }
}

}  // namespace vmfit::daemon
