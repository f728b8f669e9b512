#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "app/agent/pods/vm_pod_index.h"

namespace vmfit::agent {

/// Hands the present wards from the Follower's threads to those that work on them.
class WardBoard {
 public:
  using Moment = std::chrono::steady_clock::time_point;
  using Snapshot = std::shared_ptr<const Roster::Wards>;

  void post(Roster::Wards wards) {
    const std::scoped_lock lock(mutex_);
    wards_ = std::make_shared<const Roster::Wards>(std::move(wards));
    posted_.notify_all();
  }

  /// Returns at `deadline`, or as soon as the wards are other than `known`.
  Snapshot awaitChange(const Snapshot& known, Moment deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    posted_.wait_until(lock, stop, deadline, [&] { return wards_ != known; });
    return wards_;
  }

  Snapshot at(Moment time, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    posted_.wait_until(lock, stop, time, [] { return false; });
    return wards_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  Snapshot wards_ = std::make_shared<const Roster::Wards>();
};

}  // namespace vmfit::agent
