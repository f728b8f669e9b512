#include "app/agent/locks/lock_loop.h"

#include <utility>
#include <vector>

#include "io/daemon/log.h"

namespace vmfit::agent {
namespace {

constexpr daemon::MetricName kRaises{"vmfit_agent_lock_raises_total",
                                     "Processes whose lock limit was raised."};
constexpr daemon::MetricName kRefusals{"vmfit_agent_lock_refusals_total",
                                       "Times that the kernel refused to raise a launcher's lock limit."};
constexpr daemon::MetricName kGatesOpened{"vmfit_agent_gates_opened_total", "Start gates that were opened."};

}  // namespace

LockLoop::LockLoop(const linux::CgroupTree& cgroups, const linux::Directory& proc, NodeWatcher& watcher,
                   daemon::Metrics& metrics)
    : cgroups_(cgroups),
      proc_(proc),
      watcher_(watcher),
      raises_(metrics.counter(kRaises)),
      refusals_(metrics.counter(kRefusals)),
      gatesOpened_(metrics.counter(kGatesOpened)) {}

void LockLoop::run(PublishedPods& published, const std::stop_token& stop) {
  PublishedPods::Snapshot vmPods;
  Clock::time_point nextFullRound;
  Clock::time_point next;
  // Kept apart, so that one launcher that is starting costs no walk over all the others.
  std::vector<Launcher*> due;
  while (!stop.stop_requested()) {
    PublishedPods::Snapshot latest = published.awaitChange(vmPods, next, stop);
    const bool changed = latest != vmPods;
    vmPods = std::move(latest);
    if (changed) adopt(*vmPods);
    const Clock::time_point now = Clock::now();
    const bool fullRound = now >= nextFullRound;
    if (fullRound) nextFullRound = now + LockLimiter::kCalmInterval;
    if (changed || fullRound) {
      due.clear();
      for (auto& [uid, launcher] : launchers_) {
        if (fullRound || launcher.eager) due.push_back(&launcher);
      }
    }
    for (Launcher* launcher : due) enforce(*launcher, now);
    std::erase_if(due, [](const Launcher* launcher) { return !launcher->eager; });
    next = due.empty() ? nextFullRound : now + LockLimiter::kEagerInterval;
  }
}

void LockLoop::adopt(const VmPodIndex::VmPods& vmPods) {
  std::map<std::string, Launcher> launchers;
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) {
    if (!vmPod->lockNeeded && vmPod->closedGateId.empty()) continue;
    launchers.insert(launchers_.extract(vmPod->podUid));
    Launcher& launcher = launchers[vmPod->podUid];
    launcher.eager |= std::exchange(launcher.vmPod, vmPod) != vmPod;
  }
  launchers_ = std::move(launchers);
}

void LockLoop::enforce(Launcher& launcher, Clock::time_point now) {
  const VmPod& vmPod = *launcher.vmPod;
  const LockLimiter::Pass pass = launcher.limiter.enforce(vmPod, cgroups_, proc_, now);
  launcher.eager = pass.eager;
  if (pass.raised > 0) {
    raises_.add(pass.raised);
    daemon::log(daemon::Level::Info, "raised a lock limit",
                {{"namespace", vmPod.ns},
                 {"pod", vmPod.pod},
                 {"limit", linux::describeLimit(*vmPod.lockNeeded)},
                 {"processes", pass.raised}});
  }
  if (pass.refusal) refusals_.add();
  if (pass.refusal && !std::exchange(launcher.refusalReported, true)) {
    daemon::log(daemon::Level::Error, pass.refusal->message, {{"namespace", vmPod.ns}, {"pod", vmPod.pod}});
    watcher_.report(vmPod, kube::Event::Type::Warning, "LockLimitRefused",
                    pass.refusal->message + ". The agent needs CAP_SYS_RESOURCE on the node.");
  }
  if (pass.openedGate) {
    gatesOpened_.add();
    if (vmPod.lockNeeded) {
      watcher_.report(
          vmPod, kube::Event::Type::Normal, "LockLimitRaised",
          "The lock limit is at least " + linux::describeLimit(*vmPod.lockNeeded) + "; the VM may start.");
    }
  }
}

}  // namespace vmfit::agent
