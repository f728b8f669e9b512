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

/// Gives each launcher's LockKeeper its turns, and tells of what they did.
class LockRounds {
 public:
  LockRounds(const CgroupTree& cgroups, const Directory& proc, Follower& follower, serve::Metrics& metrics);

  void run(WardBoard& board, const std::stop_token& stop);

 private:
  struct Charge {
    LockKeeper keeper{Clock::now()};
    std::shared_ptr<const Ward> ward;
    bool eager = false;
    bool toldOfRefusal = false;
  };

  void adopt(const Roster::Wards& wards);
  void tend(Charge& charge, Clock::time_point now);

  const CgroupTree& cgroups_;
  const Directory& proc_;
  Follower& follower_;
  serve::Counter raises_;
  serve::Counter refusals_;
  serve::Counter gatesOpened_;
  std::map<std::string, Charge> charges_;  ///< By the pod's UID.
};

}  // namespace vmfit::agent
