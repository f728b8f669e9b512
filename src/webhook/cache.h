#pragma once

#include <memory>
#include <shared_mutex>
#include <vector>

#include "kube/watch.h"
#include "model/context.h"
#include "serve/metrics.h"

namespace vmfit::webhook {

/// The cluster's context, as typed values that watches keep up to date. Thread-safe.
class Cache {
 public:
  /// Holds changes back for as long as it lives.
  struct View {
    std::shared_lock<std::shared_mutex> lock;
    const model::Context& context;
  };

  Cache(kube::Client& client, const kube::WatchOptions& options);
  ~Cache();

  /// Fails unless every kind is being followed right now, so that nothing is decided on old facts.
  Result<View> view() const;
  void report(serve::Scrape& scrape) const;

 private:
  class Feed;

  mutable std::shared_mutex mutex_;
  model::Context context_;
  std::vector<std::unique_ptr<Feed>> feeds_;
};

}  // namespace vmfit::webhook
