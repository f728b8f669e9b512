#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <stop_token>

namespace vmfit::cli {

/// Decides when to give up on requests that run side by side. While answers keep coming, it is the network or
/// the API server that is slow, and a request that is late is probably only next in line. Thread-safe.
class Patience {
 public:
  using Clock = std::chrono::steady_clock;

  /// The first answer gets three timeouts: all requests connect at once, and hold each other up.
  Patience(Clock::duration timeout, Clock::time_point now)
      : timeout_(timeout), busyUntil_(now + 3 * timeout) {}

  /// The token is stopped when this request is given up.
  std::stop_token begin(std::size_t request, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    return open_.try_emplace(request, Open{now}).first->second.stop.get_token();
  }

  void noteAnswer(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    busyUntil_ = now + timeout_ / 3;
  }

  /// Gives up each request that is older than the timeout, unless any was answered in the last third of one.
  void giveUpOnLate(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    if (now < busyUntil_) return;
    for (auto& [request, open] : open_) {
      if (now - open.began >= timeout_) open.stop.request_stop();
    }
  }

 private:
  struct Open {
    Clock::time_point began;
    std::stop_source stop;
  };

  const Clock::duration timeout_;
  std::mutex mutex_;
  Clock::time_point busyUntil_;
  std::map<std::size_t, Open> open_;
};

}  // namespace vmfit::cli
