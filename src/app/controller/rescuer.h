#pragma once

#include "app/controller/event_recorder.h"
#include "app/controller/work_queue.h"
#include "core/rescue/rescue.h"
#include "io/kube/watch.h"

namespace vmfit::controller {

/// Follows the agents' RescueRequests, and makes and announces the writes of a rescue. Thread-safe.
class Rescuer {
 public:
  Rescuer(kube::Client& client, WorkQueue& queue, Announcer& announcer, serve::Metrics& metrics,
          const kube::WatchOptions& options);

  /// Nothing for a VMI whose agent has never asked.
  kube::Reply<std::optional<plan::RescueCase>> read(const Key& key, const std::stop_token& stop) const;
  /// Fails if its object has changed since it was read, and else puts the result in its place.
  kube::Reply<void> write(plan::Observed& observed, plan::RescueCase& rescue, const plan::RescueStep& step,
                          const std::stop_token& stop) const;

 private:
  void announce(const model::Instance& vmi, const model::Verdict& verdict) const;

  kube::Client& client_;
  Announcer& announcer_;
  serve::Metrics& metrics_;
  kube::Watch watch_;
};

}  // namespace vmfit::controller
