#pragma once

#include <string>

#include "core/api/running.h"
#include "io/daemon/event_queue.h"
#include "io/daemon/metrics.h"

namespace vmfit::controller {

/// Tells of each phase of a resize in an Event, the log and the metrics. Thread-safe.
class Announcer {
 public:
  Announcer(kube::Client& client, serve::Metrics& metrics);

  /// `previous` is the record's resize before the write.
  void announce(const model::Instance& vmi, const model::Resize* previous, const model::Resize& resize);
  void warn(const model::Instance& vmi, std::string reason, std::string message);

 private:
  void send(const model::Instance& vmi, kube::Event::Type type, std::string reason, std::string message);

  serve::Metrics& metrics_;
  serve::EventQueue events_;
};

}  // namespace vmfit::controller
