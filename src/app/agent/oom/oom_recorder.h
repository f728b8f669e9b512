#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "app/agent/oom/kill_detector.h"
#include "io/daemon/metrics.h"
#include "io/kube/client.h"

namespace vmfit::agent {

/// Leaves a KillRecord in the cluster for each OOM kill in a VM pod. One thread listens to the kernel, and
/// another writes, so that a slow API server does not let a cgroup vanish unread. Thread-safe.
class OomRecorder {
 public:
  OomRecorder(kube::Client& client, const linux::CgroupTree& cgroups, const std::string& node,
              daemon::Metrics& metrics);

  void follow(std::span<const std::shared_ptr<const VmPod>> vmPods);
  void notePod(const kube::Key& key, const api::Launcher* pod);
  void noteSample(const VmPod& vmPod, const Usage& usage);

 private:
  /// Runs `step` on the detector, and queues what it has found.
  void detect(const std::function<void(Timestamp)>& step);
  void listen(const std::stop_token& stop);
  void write(const std::stop_token& stop);
  /// True if it made a record that will have to expire.
  bool storeWithRetries(const OomKill& oomKill, const std::stop_token& stop);

  kube::Client& client_;
  const std::string node_;
  const daemon::Counter lost_;
  const daemon::Counter noticed_;

  std::mutex mutex_;
  std::condition_variable_any queued_;
  KillDetector detector_;
  std::deque<OomKill> kills_;
  std::jthread listener_;
  std::jthread writer_;
};

}  // namespace vmfit::agent
