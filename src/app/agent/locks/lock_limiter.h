#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "app/agent/pods/vm_pod.h"
#include "io/linux/cgroup.h"
#include "io/linux/process.h"

namespace vmfit::agent {

using Clock = std::chrono::steady_clock;

/// Keeps the lock limit of one launcher at what its VM needs, and opens its gate.
///
/// Every process of the compute container is raised, whatever its name: they all run as one user, and each
/// child inherits the limit anyway. Each pass works from what it finds, so the agent may be killed at any
/// time.
class LockLimiter {
 public:
  /// While a launcher starts, a new process is expected at any moment.
  static constexpr std::chrono::milliseconds kEagerInterval{40};
  /// After that, only someone else's write can lower a limit.
  static constexpr std::chrono::milliseconds kCalmInterval{2000};
  /// A child inherits its limit, so while QEMU runs a list of the processes serves for this long.
  static constexpr std::chrono::seconds kListLasts{30};
  /// How long to be eager. A launcher gives up after waiting six minutes for its domain.
  static constexpr std::chrono::minutes kStartTime{7};
  /// How long a process is left alone after the kernel has refused to raise its limit.
  static constexpr std::chrono::seconds kRefusalPause{60};

  struct Pass {
    int raised = 0;  ///< Processes.
    bool openedGate = false;
    std::optional<Error> refusal;
    bool eager = false;  ///< Whether the next pass is due after `kEagerInterval`.
  };

  explicit LockLimiter(Clock::time_point now) : eagerUntil_(now + kStartTime) {}

  Pass enforce(const VmPod& vmPod, const linux::CgroupTree& cgroups, const linux::Directory& proc,
               Clock::time_point now);

 private:
  /// Whether all that were last listed are still there, and need nothing.
  bool isSettled(Bytes wanted, Clock::time_point now) const;
  void raise(const std::vector<pid_t>& pids, Bytes wanted, const linux::Directory& proc, Pass& pass);

  std::string computeId_;
  std::optional<linux::Cgroup> compute_;
  std::vector<pid_t> members_;
  Clock::time_point listExpires_;
  pid_t hypervisor_ = 0;  ///< Among `members_`, once there is one.
  Clock::time_point eagerUntil_;
  std::vector<pid_t> refused_;
  Clock::time_point refusalsExpire_;
};

}  // namespace vmfit::agent
