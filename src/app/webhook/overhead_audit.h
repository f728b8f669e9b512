#pragma once

#include <mutex>
#include <thread>

#include "io/daemon/context_cache.h"
#include "io/daemon/missing_overhead.h"

namespace vmfit::webhook {

/// Looks for VMs that lack overhead, from a thread of its own: whenever the cache becomes ready, and then at
/// an interval.
class OverheadAudit {
 public:
  OverheadAudit(kube::Client& client, const daemon::ContextCache& cache, api::Installation installation,
                kube::Duration interval);

  void report(daemon::Scrape& scrape) const;

 private:
  void run(const std::stop_token& stop);
  void audit(const std::stop_token& stop);

  kube::Client& client_;
  const daemon::ContextCache& cache_;
  const api::Installation installation_;
  const kube::Duration interval_;
  mutable std::mutex mutex_;
  daemon::MissingOverhead missing_;
  std::jthread thread_;  // last, so that it starts after the rest and ends before it
};

}  // namespace vmfit::webhook
