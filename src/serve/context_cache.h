#pragma once

#include <memory>
#include <shared_mutex>
#include <span>
#include <vector>

#include "kube/watch.h"
#include "model/context.h"
#include "serve/metrics.h"

namespace vmfit::serve {

/// The cluster's context, as typed values that watches keep up to date. Thread-safe.
class ContextCache {
 public:
  /// Holds changes back for as long as it lives.
  struct View {
    std::shared_lock<std::shared_mutex> lock;
    const model::Context& context;
  };

  /// Called after a list, an addition or a change, with the cache locked.
  using OnChange = std::function<void(std::string_view kind, const model::Context&)>;

  ContextCache(kube::Client& client, std::span<const std::string_view> kinds,
               const kube::WatchOptions& options, OnChange onChange = {});
  ~ContextCache();

  /// Fails unless every kind is being followed right now, so that nothing is decided on old facts.
  Result<View> view() const;
  void report(Scrape& scrape) const;

 private:
  class Feed;

  const OnChange onChange_;
  mutable std::shared_mutex mutex_;
  model::Context context_;
  std::vector<std::unique_ptr<Feed>> feeds_;
};

}  // namespace vmfit::serve
