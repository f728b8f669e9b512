#pragma once

#include "app/controller/controller.h"
#include "app/controller/event_recorder.h"
#include "app/controller/recent_reads.h"
#include "app/controller/rescuer.h"
#include "app/controller/retries.h"
#include "app/controller/vm_index.h"
#include "io/daemon/context_cache.h"
#include "io/kube/lease.h"

namespace vmfit::controller {

/// Takes a VM from the queue, reads it, and makes the planner's writes until there is something to wait for.
class Reconciler {
 public:
  struct Parts {
    kube::Client& client;
    const serve::ContextCache& context;
    const kube::LeaseCandidate& lease;
    WorkQueue& queue;
    Fleet& fleet;
  };

  Reconciler(const Parts& parts, const Options& options, serve::Metrics& metrics);

  /// Any number of threads may run this.
  void work(const std::stop_token& stop);

 private:
  kube::Reply<plan::Wait> reconcile(const Key& key, const std::stop_token& stop);
  kube::Reply<plan::Wait> settle(plan::Observed& observed, const std::stop_token& stop);
  kube::Reply<void> take(const plan::ResizeStep& step, plan::Observed& observed, const std::stop_token& stop);
  /// For a VM that no resize keeps busy. Nothing after a write.
  kube::Reply<std::optional<plan::Wait>> rescue(plan::Observed& observed,
                                                std::optional<plan::RescueCase>& known,
                                                const std::stop_token& stop);
  template <typename Planner>
  std::invoke_result_t<Planner, sizing::Environment> nextStep(plan::Observed& observed,
                                                              const Planner& planner) const;
  void revisit(const Key& key, const plan::Wait& wait);
  void retry(const Key& key, const kube::ApiError& error, const std::stop_token& stop);

  const Parts parts_;
  const Options& options_;
  Announcer announcer_;
  std::optional<Rescuer> rescuer_;
  serve::Histogram duration_;
  serve::Counter conflicts_;
  serve::Counter errors_;
  RecentReads recent_;
  Retries retries_;
};

}  // namespace vmfit::controller
