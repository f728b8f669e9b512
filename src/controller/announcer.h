#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "kube/event.h"
#include "model/running.h"
#include "serve/metrics.h"

namespace vmfit::controller {

/// Tells of each phase of a resize in an Event, the log and the metrics. Events are sent from a thread of its
/// own, so that no resize waits for them. Thread-safe.
class Announcer {
 public:
  Announcer(kube::Client& client, serve::Metrics& metrics);

  /// `previous` is the record's resize before the write.
  void announce(const model::Instance& vmi, const model::Resize* previous, const model::Resize& resize);
  void warn(const model::Instance& vmi, std::string reason, std::string message);

 private:
  void send(const model::Instance& vmi, kube::Event::Type type, std::string reason, std::string message);
  void run(const std::stop_token& stop);

  kube::Client& client_;
  serve::Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<kube::Event> events_;
  std::jthread thread_;
};

}  // namespace vmfit::controller
