#include "app/agent/oom/oom_recorder.h"

#include <algorithm>
#include <array>

#include <poll.h>
#include <sys/eventfd.h>

#include "app/agent/oom/kill_records.h"
#include "io/daemon/log.h"
#include "io/kube/clock.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

constexpr daemon::MetricName kRecordsLost{"vmfit_agent_kill_records_lost_total",
                                          "OOM kills that could not be written to a KillRecord."};
constexpr daemon::MetricName kKillNotices{"vmfit_agent_kill_notices_total",
                                          "Signs of an OOM kill in a VM's pod. One kill may give two."};

/// An agent that starts finds old kills in the statuses of pods, which are not counted again.
constexpr auto kOldestNotice = 5min;
/// Two for each kill, when a node runs out and all of its pods die.
constexpr std::size_t kMostQueuedKills = 512;
constexpr auto kSweepInterval = 1h;
constexpr auto kLongestRetryPause = 30s;

// A pod whose page cache is at its limit sends a hundred notices a second. These pauses bound the cost of
// that, and end well before the kubelet removes a dead pod's cgroup.
constexpr auto kPausePerNotice = 25ms;
constexpr std::chrono::milliseconds kLongestNoticePause = 1s;

bool isWorthRetrying(const kube::ApiError& error) {
  return error.code == 0 || error.isConflict() || error.code == 429 || error.code >= 500;
}

}  // namespace

OomRecorder::OomRecorder(kube::Client& client, const linux::CgroupTree& cgroups, const std::string& node,
                         daemon::Metrics& metrics)
    : client_(client),
      node_(node),
      lost_(metrics.counter(kRecordsLost)),
      noticed_(metrics.counter(kKillNotices)),
      detector_(cgroups, node),
      listener_([this](const std::stop_token& stop) { listen(stop); }),
      writer_([this](const std::stop_token& stop) { write(stop); }) {}

void OomRecorder::follow(std::span<const std::shared_ptr<const VmPod>> vmPods) {
  detect([&](Timestamp now) { detector_.follow(vmPods, now); });
}

void OomRecorder::notePod(const kube::Key& key, const api::Launcher* pod) {
  detect([&](Timestamp now) { detector_.notePod(key, pod, now); });
}

void OomRecorder::noteSample(const VmPod& vmPod, const Usage& usage) {
  detect([&](Timestamp now) { detector_.noteSample(vmPod, usage, now); });
}

void OomRecorder::detect(const std::function<void(Timestamp)>& step) {
  const std::scoped_lock lock(mutex_);
  step(presentTime());
  for (OomKill& oomKill : detector_.takeKills()) {
    if (presentTime() - oomKill.kill.time <= kOldestNotice) noticed_.add();
    if (kills_.size() >= kMostQueuedKills) {
      lost_.add();
      continue;
    }
    kills_.push_back(std::move(oomKill));
    queued_.notify_all();
  }
}

void OomRecorder::listen(const std::stop_token& stop) {
  const linux::Descriptor stopped(::eventfd(0, EFD_CLOEXEC));
  if (!detector_.notices().isOpen() || !stopped.isOpen()) {
    daemon::log(
        daemon::Level::Warning,
        "cannot use inotify, so OOM kills will be known in less detail; see fs.inotify.max_user_instances");
    return;
  }
  const std::stop_callback wake(stop, [&] { ::eventfd_write(stopped.number(), 1); });
  std::array<pollfd, 2> sources{{{detector_.notices().number(), POLLIN, 0}, {stopped.number(), POLLIN, 0}}};
  while (!stop.stop_requested()) {
    ::poll(sources.data(), sources.size(), -1);
    std::int64_t notices = 0;
    detect([&](Timestamp now) { notices = static_cast<std::int64_t>(detector_.takeNotices(now)); });
    kube::sleepFor(std::min(notices * kPausePerNotice, kLongestNoticePause), stop);
  }
}

bool OomRecorder::storeWithRetries(const OomKill& oomKill, const std::stop_token& stop) {
  for (std::chrono::milliseconds wait = 100ms; !stop.stop_requested();
       wait = std::min<std::chrono::milliseconds>(2 * wait, kLongestRetryPause)) {
    const kube::Reply<bool> stored = storeKill(client_, oomKill, stop);
    if (stored) return *stored;
    daemon::log(daemon::Level::Warning, "cannot write a KillRecord",
                {{"namespace", oomKill.ns}, {"pod", oomKill.kill.pod}, {"error", stored.error().message}});
    if (!isWorthRetrying(stored.error())) break;
    kube::sleepFor(wait, stop);
  }
  lost_.add();
  return false;
}

void OomRecorder::write(const std::stop_token& stop) {
  auto nextSweep = std::chrono::steady_clock::now();
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (queued_.wait_until(lock, stop, nextSweep, [this] { return !kills_.empty(); })) {
      const OomKill oomKill = std::move(kills_.front());
      kills_.pop_front();
      lock.unlock();
      daemon::log(daemon::Level::Info, "found an OOM kill",
                  {{"namespace", oomKill.ns},
                   {"pod", oomKill.kill.pod},
                   {"container", oomKill.kill.container},
                   {"limit", nameOf(oomKill.kill.limit)}});
      if (storeWithRetries(oomKill, stop))
        nextSweep = std::min(nextSweep, std::chrono::steady_clock::now() + 1min);
      continue;
    }
    lock.unlock();
    nextSweep = std::chrono::steady_clock::now() + kSweepInterval;
    if (const auto swept = removeExpired(client_, node_, presentTime(), stop);
        !swept && !stop.stop_requested()) {
      daemon::log(daemon::Level::Warning, "cannot remove old KillRecords",
                  {{"error", swept.error().message}});
    }
  }
}

}  // namespace vmfit::agent
