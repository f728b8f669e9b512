#pragma once

#include <variant>

#include "app/controller/event_recorder.h"
#include "app/controller/work_queue.h"
#include "core/rescue/rescue.h"
#include "io/kube/informer.h"

namespace vmfit::controller {

/// Follows the agents' RescueRequests, and makes and announces the writes of a rescue. Thread-safe.
class Rescuer {
 public:
  Rescuer(kube::Client& client, WorkQueue& queue, EventRecorder& recorder, daemon::Metrics& metrics,
          const kube::WatchOptions& options);

  /// Nothing for a VMI whose agent has never asked.
  kube::Reply<std::optional<rescue::RescueCase>> read(const Key& key, const std::stop_token& stop) const;
  /// Fails if its object has changed since it was read, and else puts the result in its place.
  kube::Reply<void> write(resize::Observed& observed, rescue::RescueCase& rescue,
                          const rescue::RescueStep& step, const std::stop_token& stop) const;

 private:
  void announce(const api::Instance& vmi, const api::RescueDecision& decision) const;

  kube::Client& client_;
  EventRecorder& recorder_;
  daemon::Metrics& metrics_;
  kube::Informer<std::monostate> requests_;
};

}  // namespace vmfit::controller
