#pragma once

#include <list>
#include <shared_mutex>
#include <span>
#include <vector>

#include "core/api/context.h"
#include "core/api/stale_kind.h"
#include "io/daemon/metrics.h"
#include "io/kube/informer.h"

namespace vmfit::daemon {

inline constexpr MetricName kSynced{"vmfit_cache_synced", "1 while changes of this kind are being followed."};

/// The Transform for any kind that a Context holds.
Result<api::ContextObject> readContextObject(const manifest::Value& object);

/// Whether no VM can be sized without this kind: KubeVirt's settings, the policies, and the labels by which a
/// namespace opts out.
bool decidesSizes(std::string_view kind);

/// The cluster's context, as typed values that informers keep up to date. Thread-safe.
class ContextCache {
 public:
  /// Holds changes back for as long as it lives.
  struct View {
    std::shared_lock<std::shared_mutex> lock;
    const api::Context& context;
    std::vector<api::StaleKind> stale;
  };

  /// Called after a list, an addition or a change, with the cache locked.
  using OnChange = std::function<void(std::string_view kind, const api::Context&)>;

  ContextCache(kube::Client& client, std::span<const std::string_view> kinds,
               const kube::WatchOptions& options, OnChange onChange = {});

  View view() const;
  /// Fails while no kind is being followed, and at the start while one may still be on its way.
  Result<void> ready() const;
  /// A line for each kind that is stale.
  std::string describeStale() const;
  void report(Scrape& scrape) const;

 private:
  void apply(std::span<kube::Change<api::ContextObject>> changes, const kube::SyncStatus& status);

  const OnChange onChange_;
  const kube::Duration startupGrace_;
  mutable std::shared_mutex mutex_;
  api::Context context_;
  std::optional<std::chrono::steady_clock::time_point> firstList_;
  std::list<kube::Informer<api::ContextObject>> informers_;
};

}  // namespace vmfit::daemon
