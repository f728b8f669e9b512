#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <stop_token>

namespace vmfit::monitoring {

/// Decides when to give up on requests that run side by side. While answers keep coming, it is the network or
/// the API server that is slow, and a request that is late is probably only next in line. Thread-safe.
class RequestTimeouts {
 public:
  using Clock = std::chrono::steady_clock;

  RequestTimeouts(Clock::duration timeout, Clock::time_point now) : timeout_(timeout), lastAnswer_(now) {}

  /// The token is stopped when this request is given up.
  std::stop_token begin(std::size_t request, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    return begun_.try_emplace(request, Open{now}).first->second.stop.get_token();
  }

  void noteAnswer(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    lastAnswer_ = now;
    ++answers_;
  }

  /// Gives up each request that is older than the timeout, once answers have stopped.
  void giveUpOnLate(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    // Requests that all connect at once hold each other up, so a lull means little while most are open.
    const Clock::duration lull = 2 * answers_ >= begun_.size() ? timeout_ / 3 : 3 * timeout_;
    if (now - lastAnswer_ < lull) return;
    for (auto& [request, open] : begun_) {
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
  Clock::time_point lastAnswer_;
  std::size_t answers_ = 0;
  std::map<std::size_t, Open> begun_;
};

}  // namespace vmfit::monitoring
