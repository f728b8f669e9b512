#include "io/daemon/context_cache.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/base/text.h"
#include "io/daemon/log.h"
#include "io/daemon/watch_log.h"

namespace vmfit::daemon {
namespace {

constexpr int kGracesForSizes = 30;
using kube::WatchState;
using manifest::Value;

constexpr MetricName kObjects{"vmfit_cache_objects", "Objects seen, for kinds that the cluster has."};
constexpr MetricName kUnreadable{"vmfit_cache_unreadable_objects",
                                 "Objects that are ignored because they cannot be read."};
constexpr MetricName kVersion{"vmfit_cache_resource_version",
                              "The newest resource version seen. Replicas should agree."};
constexpr MetricName kLists{"vmfit_cache_lists_total",
                            "Full lists: one at the start, and one after a fault."};

}  // namespace

/// Keeps one kind in the context. What others read of it is guarded by the cache's lock.
class ContextCache::Feed {
 public:
  Feed(ContextCache& cache, const api::Kind& kind, kube::Client& client, const kube::WatchOptions& options)
      : cache_(cache),
        kind_(kind),
        watch_(client, {.resource = {kind.apiVersion, kind.name, kind.plural}},
               {.listStarted = [this] { listed_.clear(); },
                .listed = [this](const Value& object) { listed_.push_back(read(object)); },
                .listFinished = [this] { replaceAll(); },
                .changed = [this](const Value& object) { change(object); },
                .deleted = [this](const Value& object) { remove(object); },
                .stateChanged = [this](WatchState state,
                                       std::string_view why) { logWatchState(kind_.name, state, why); }},
               options) {}

  std::optional<api::StaleKind> staleness() const {
    const WatchState state = watch_.state();
    if (kube::isCurrent(state)) return std::nullopt;
    return api::StaleKind{kind_.name, fmt::format("the watch of {} is {}", kind_.plural, kube::nameOf(state)),
                          lists_ > 0, !readable_.empty()};
  }

  bool isStarting() const { return watch_.state() == WatchState::Starting; }

  void report(Scrape& scrape) const {
    const MetricLabels labels{{"kind", std::string(kind_.name)}};
    scrape.gauge(kSynced, labels, staleness() ? 0 : 1);
    scrape.counter(kLists, labels, lists_);
    if (watch_.state() == WatchState::Absent) return;
    const auto unreadable = std::ranges::count_if(readable_, [](const auto& each) { return !each.second; });
    scrape.gauge(kObjects, labels, static_cast<double>(readable_.size()));
    scrape.gauge(kUnreadable, labels, static_cast<double>(unreadable));
    scrape.gauge(kVersion, labels, version_);
  }

 private:
  struct Entry {
    api::ObjectRef ref;
    double version = 0;
    std::optional<api::ContextObject> value;
  };

  api::ObjectRef refOf(const Value& object) const {
    return {std::string(kind_.name), std::string(kube::metadataOf(object, "namespace")),
            std::string(kube::metadataOf(object, "name"))};
  }

  Entry read(const Value& object) const {
    Entry entry{refOf(object)};
    const std::string_view version = kube::metadataOf(object, "resourceVersion");
    std::from_chars(version.begin(), version.end(), entry.version);
    try {
      auto read = api::readObject(object, {.apiVersion = kind_.apiVersion, .kind = kind_.name});
      if (!read) ignore(entry, read.error().message);
      if (read && *read) entry.value = std::get<api::ContextObject>(std::move(**read));
    } catch (const std::exception& fault) {
      ignore(entry, fault.what());
    }
    return entry;
  }

  static void ignore(const Entry& entry, std::string_view why) {
    log(Level::Warning, "ignoring an object that cannot be read",
        {{"kind", entry.ref.kind}, {"name", entry.ref.qualifiedName()}, {"error", why}});
  }

  void store(Entry entry) {
    readable_[entry.ref.qualifiedName()] = entry.value.has_value();
    version_ = std::max(version_, entry.version);
    if (entry.value)
      cache_.context_.add(std::move(*entry.value));
    else
      cache_.context_.remove(entry.ref);
  }

  void replaceAll() {
    std::vector<Entry> entries = std::exchange(listed_, {});
    const std::unique_lock lock(cache_.mutex_);
    cache_.context_.clear(kind_.name);
    readable_.clear();
    version_ = 0;
    for (Entry& entry : entries) store(std::move(entry));
    ++lists_;
    if (!cache_.firstList_) cache_.firstList_ = std::chrono::steady_clock::now();
    tell();
  }

  void change(const Value& object) {
    Entry entry = read(object);
    const std::unique_lock lock(cache_.mutex_);
    store(std::move(entry));
    tell();
  }

  void tell() const {
    if (cache_.onChange_) cache_.onChange_(kind_.name, cache_.context_);
  }

  void remove(const Value& object) {
    const api::ObjectRef ref = refOf(object);
    const std::unique_lock lock(cache_.mutex_);
    readable_.erase(ref.qualifiedName());
    cache_.context_.remove(ref);
  }

  ContextCache& cache_;
  const api::Kind& kind_;
  std::vector<Entry> listed_;  // the watch's thread alone uses this
  std::map<std::string, bool> readable_;
  double version_ = 0;
  double lists_ = 0;
  kube::Watch watch_;  // last, so that its thread starts after the rest and ends before it
};

ContextCache::ContextCache(kube::Client& client, std::span<const std::string_view> kinds,
                           const kube::WatchOptions& options, OnChange onChange)
    : onChange_(std::move(onChange)), startupGrace_(2 * options.longestPause) {
  for (const std::string_view kind : kinds)
    feeds_.push_back(std::make_unique<Feed>(*this, *api::kindNamed(kind), client, options));
}

ContextCache::~ContextCache() = default;

ContextCache::View ContextCache::view() const {
  View view{std::shared_lock(mutex_), context_};
  for (const auto& feed : feeds_)
    if (auto stale = feed->staleness()) view.stale.push_back(std::move(*stale));
  return view;
}

Result<void> ContextCache::ready() const {
  const View now = view();
  if (now.stale.size() == feeds_.size()) return fail("{}", now.stale.front().why);
  const auto waited =
      firstList_ ? std::chrono::steady_clock::now() - *firstList_ : std::chrono::nanoseconds();
  for (const auto& feed : feeds_) {
    const auto stale = feed->isStarting() ? feed->staleness() : std::nullopt;
    if (!stale) continue;
    // Without these a new replica would size VMs wrongly, and a rollout would end the ones that do not.
    const bool sizesVms = isAnyOf(stale->kind, {"KubeVirt", "OverheadPolicy", "Namespace"});
    if (waited <= startupGrace_ * (sizesVms ? kGracesForSizes : 1)) return fail("{}", stale->why);
  }
  return {};
}

std::string ContextCache::describeStale() const {
  std::string lines;
  for (const View now = view(); const api::StaleKind& each : now.stale) lines += each.why + "\n";
  return lines;
}

void ContextCache::report(Scrape& scrape) const {
  const std::shared_lock lock(mutex_);
  for (const auto& feed : feeds_) feed->report(scrape);
}

}  // namespace vmfit::daemon
