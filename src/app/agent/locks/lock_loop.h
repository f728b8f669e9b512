#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "app/agent/locks/lock_limiter.h"
#include "app/agent/pods/node_watcher.h"
#include "app/agent/pods/published_pods.h"
#include "io/daemon/metrics.h"

namespace vmfit::agent {

/// Runs each launcher's LockLimiter, and reports what it did.
class LockLoop {
 public:
  LockLoop(const linux::CgroupTree& cgroups, const linux::Directory& proc, NodeWatcher& watcher,
           daemon::Metrics& metrics);

  void run(PublishedPods& published, const std::stop_token& stop);

 private:
  struct Launcher {
    LockLimiter limiter{Clock::now()};
    std::shared_ptr<const VmPod> vmPod;
    bool eager = false;
    bool refusalReported = false;
  };

  void adopt(const VmPodIndex::VmPods& vmPods);
  void enforce(Launcher& launcher, Clock::time_point now);

  const linux::CgroupTree& cgroups_;
  const linux::Directory& proc_;
  NodeWatcher& watcher_;
  daemon::Counter raises_;
  daemon::Counter refusals_;
  daemon::Counter gatesOpened_;
  std::map<std::string, Launcher> launchers_;  ///< By the pod's UID.
};

}  // namespace vmfit::agent
