#pragma once

#include <chrono>

namespace vmfit::daemon {

/// Turns SIGTERM and SIGINT into something to wait for. Create it before the first thread, so that all
/// threads inherit the blocked signals, and use it from one thread.
class Termination {
 public:
  Termination();

  void wait() {
    while (!waitFor(std::chrono::hours(1))) {
    }
  }
  /// Whether a signal has come, now or earlier. Serves as the pause of a periodic loop.
  bool waitFor(std::chrono::milliseconds duration);

 private:
  bool signalled_ = false;
};

}  // namespace vmfit::daemon
