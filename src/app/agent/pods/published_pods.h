#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "app/agent/pods/vm_pod_index.h"

namespace vmfit::agent {

/// Hands the present VM pods from the NodeWatcher's threads to those that work on them.
class PublishedPods {
 public:
  using Moment = std::chrono::steady_clock::time_point;
  using Snapshot = std::shared_ptr<const VmPodIndex::VmPods>;

  void publish(VmPodIndex::VmPods vmPods) {
    const std::scoped_lock lock(mutex_);
    vmPods_ = std::make_shared<const VmPodIndex::VmPods>(std::move(vmPods));
    changed_.notify_all();
  }

  /// Returns at `deadline`, or as soon as the VM pods are other than `known`.
  Snapshot awaitChange(const Snapshot& known, Moment deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, deadline, [&] { return vmPods_ != known; });
    return vmPods_;
  }

  Snapshot at(Moment time, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, time, [] { return false; });
    return vmPods_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Snapshot vmPods_ = std::make_shared<const VmPodIndex::VmPods>();
};

}  // namespace vmfit::agent
