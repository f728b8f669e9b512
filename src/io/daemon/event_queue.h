#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "io/kube/event.h"

namespace vmfit::daemon {

/// Records Events from a thread of its own, so that no work waits for them. One that the API server cannot
/// take just now, as during its restart, is offered again for twelve pauses. Thread-safe.
class EventQueue {
 public:
  explicit EventQueue(kube::Client& client, kube::Duration pause = std::chrono::seconds(5));

  /// Drops it, and says so in the log, if 1024 are waiting.
  void add(kube::Event event);

 private:
  void run(const std::stop_token& stop);
  void deliver(const kube::Event& event, const std::stop_token& stop);

  kube::Client& client_;
  const kube::Duration pause_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<kube::Event> waiting_;
  bool dropping_ = false;
  std::jthread thread_;
};

}  // namespace vmfit::daemon
