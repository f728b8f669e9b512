#pragma once

#include <map>
#include <mutex>

#include "app/controller/work_queue.h"

namespace vmfit::controller {

/// When to try a VM again whose passes fail, and when to stop holding it back from KubeVirt. Thread-safe.
class Retries {
 public:
  using Clock = WorkQueue::Clock;

  struct Next {
    Clock::duration pause;
    bool releasesHold = false;
  };

  /// A hold is released once the VM's passes have failed for this long.
  explicit Retries(Clock::duration releaseAfter) : releaseAfter_(releaseAfter) {}

  /// A conflict shows that the API server answers, and so is itself no cause to release a hold.
  Next failed(const Key& key, bool conflict, Clock::time_point now);
  void succeeded(const Key& key);
  /// For a replica that stops working: the time until it works again is no time of failure.
  void clear();

 private:
  struct Failing {
    Clock::time_point since;
    Clock::duration pause{};
  };

  const Clock::duration releaseAfter_;
  std::mutex mutex_;
  std::map<Key, Failing> failing_;
};

}  // namespace vmfit::controller
