#include "agent/agent.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <malloc.h>

#include "agent/coroner.h"
#include "agent/executor.h"
#include "agent/follower.h"
#include "agent/lock_keeper.h"
#include "agent/lookout.h"
#include "agent/sampler.h"
#include "serve/log.h"
#include "serve/server.h"
#include "serve/termination.h"

namespace vmfit::agent {
namespace {

using serve::Level;

constexpr serve::MetricName kRaises{"vmfit_agent_lock_raises_total",
                                    "Processes whose lock limit was raised."};
constexpr serve::MetricName kRefusals{"vmfit_agent_lock_refusals_total",
                                      "Times that the kernel refused to raise a launcher's lock limit."};
constexpr serve::MetricName kGatesOpened{"vmfit_agent_gates_opened_total", "Start gates that were opened."};
constexpr serve::MetricName kCgroupVersion{"vmfit_agent_cgroup_version",
                                           "On version 1, overhead, room, kills and pressure are unknown."};

/// Hands the present wards from the Follower's threads to those that work on them.
class WardBoard {
 public:
  using Snapshot = std::shared_ptr<const Roster::Wards>;

  void post(Roster::Wards wards) {
    const std::scoped_lock lock(mutex_);
    wards_ = std::make_shared<const Roster::Wards>(std::move(wards));
    posted_.notify_all();
  }

  /// Returns at `deadline`, or as soon as the wards are other than `known`.
  Snapshot awaitChange(const Snapshot& known, Clock::time_point deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    posted_.wait_until(lock, stop, deadline, [&] { return wards_ != known; });
    return wards_;
  }

  Snapshot at(Clock::time_point time, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    posted_.wait_until(lock, stop, time, [] { return false; });
    return wards_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  Snapshot wards_ = std::make_shared<const Roster::Wards>();
};

/// Gives each launcher's LockKeeper its turns, and tells of what they did.
class LockRounds {
 public:
  LockRounds(const CgroupTree& cgroups, const Directory& proc, Follower& follower, serve::Metrics& metrics)
      : cgroups_(cgroups),
        proc_(proc),
        follower_(follower),
        raises_(metrics.counter(kRaises)),
        refusals_(metrics.counter(kRefusals)),
        gatesOpened_(metrics.counter(kGatesOpened)) {}

  void run(WardBoard& board, const std::stop_token& stop) {
    WardBoard::Snapshot wards;
    Clock::time_point nextFullRound;
    Clock::time_point next;
    while (!stop.stop_requested()) {
      if (WardBoard::Snapshot latest = board.awaitChange(wards, next, stop); latest != wards) {
        wards = std::move(latest);
        adopt(*wards);
      }
      const Clock::time_point now = Clock::now();
      const bool fullRound = now >= nextFullRound;
      if (fullRound) nextFullRound = now + LockKeeper::kCalmInterval;
      next = nextFullRound;
      for (auto& [uid, charge] : charges_) {
        if (fullRound || charge.eager) tend(charge, now);
        if (charge.eager) next = now + LockKeeper::kEagerInterval;
      }
    }
  }

 private:
  struct Charge {
    LockKeeper keeper{Clock::now()};
    std::shared_ptr<const Ward> ward;
    bool eager = false;
    bool toldOfRefusal = false;
  };

  void adopt(const Roster::Wards& wards) {
    std::map<std::string, Charge> charges;
    for (const std::shared_ptr<const Ward>& ward : wards) {
      if (!ward->lockNeeded && ward->closedGateId.empty()) continue;
      charges.insert(charges_.extract(ward->podUid));
      Charge& charge = charges[ward->podUid];
      charge.eager |= std::exchange(charge.ward, ward) != ward;
    }
    charges_ = std::move(charges);
  }

  void tend(Charge& charge, Clock::time_point now) {
    const Ward& ward = *charge.ward;
    const LockKeeper::Pass pass = charge.keeper.tend(ward, cgroups_, proc_, now);
    charge.eager = pass.eager;
    if (pass.raised > 0) {
      raises_.add(pass.raised);
      serve::log(Level::Info, "raised a lock limit",
                 {{"namespace", ward.ns},
                  {"pod", ward.pod},
                  {"limit", describeLimit(*ward.lockNeeded)},
                  {"processes", pass.raised}});
    }
    if (pass.refusal) refusals_.add();
    if (pass.refusal && !std::exchange(charge.toldOfRefusal, true)) {
      serve::log(Level::Error, pass.refusal->message, {{"namespace", ward.ns}, {"pod", ward.pod}});
      follower_.report(ward, kube::Event::Type::Warning, "LockLimitRefused",
                       pass.refusal->message + ". The agent needs CAP_SYS_RESOURCE on the node.");
    }
    if (pass.openedGate) {
      gatesOpened_.add();
      if (ward.lockNeeded) {
        follower_.report(
            ward, kube::Event::Type::Normal, "LockLimitRaised",
            "The lock limit is at least " + describeLimit(*ward.lockNeeded) + "; the VM may start.");
      }
    }
  }

  const CgroupTree& cgroups_;
  const Directory& proc_;
  Follower& follower_;
  serve::Counter raises_;
  serve::Counter refusals_;
  serve::Counter gatesOpened_;
  std::map<std::string, Charge> charges_;  ///< By the pod's UID.
};

}  // namespace

Result<void> runAgent(const kube::Config& connection, const AgentOptions& options) {
  // Else each thread keeps an arena as large as the largest list or scrape that it has handled.
  mallopt(M_ARENA_MAX, 1);               // NOLINT(concurrency-mt-unsafe): no thread has started
  mallopt(M_MMAP_THRESHOLD, 128 << 10);  // NOLINT(concurrency-mt-unsafe)
  serve::Termination termination;
  const Result<CgroupTree> cgroups = CgroupTree::open(options.cgroupMount, options.kubeletCgroupRoot);
  if (!cgroups) return fail(cgroups.error());
  if (!cgroups->hasPods()) {
    return fail("the kubelet's cgroup for pods is not in {} under {}: is that the kubelet's cgroupRoot?",
                options.cgroupMount, options.kubeletCgroupRoot);
  }
  const std::optional<Directory> proc = Directory::open(options.procMount);
  if (!proc) return fail("cannot open {}", options.procMount);
  if (cgroups->version() == 1) {
    serve::log(Level::Warning,
               "this node has cgroup v1: lock limits work, but overhead, room, OOM kills and pressure "
               "cannot be measured, and no VM is rescued");
  }

  serve::Metrics metrics;
  Sampler sampler(3 * options.sampleInterval);
  metrics.onScrape([&](serve::Scrape& scrape) {
    scrape.gauge(kCgroupVersion, {}, cgroups->version());
    sampler.expose(scrape, Clock::now());
  });
  WardBoard board;
  kube::Client client(connection);
  std::optional<Executor> executor;
  if (options.resizeGuests) {
    executor.emplace(client, options.node, *cgroups, *proc, metrics);
    metrics.onScrape([&](serve::Scrape& scrape) { executor->expose(scrape); });
  }
  Coroner coroner(client, *cgroups, options.node, metrics);
  Follower follower(
      client, options.node, options.rescueThreshold.has_value(),
      [&](Roster::Wards wards) {
        if (executor) executor->adopt(wards);
        coroner.follow(wards);
        board.post(std::move(wards));
      },
      std::bind_front(&Coroner::notePod, &coroner));
  const auto status = serve::serveStatus(options.statusAddress, metrics, [&] {
    return follower.readiness().and_then([&] { return executor ? executor->readiness() : Result<void>(); });
  });
  if (!status) return fail(status.error());
  serve::log(Level::Info, "agent started", {{"node", options.node}, {"statusPort", status->port()}});

  LockRounds rounds(*cgroups, *proc, follower, metrics);
  const std::jthread locking([&](const std::stop_token& stop) { rounds.run(board, stop); });
  // A thread of its own, because reading a process's memory map waits for that process.
  const std::jthread sampling([&](const std::stop_token& stop) {
    if (options.sampleInterval.count() == 0) return;
    // The first sample comes early, so that a restart leaves only a short gap.
    auto pause = std::min<std::chrono::milliseconds>(options.sampleInterval, std::chrono::seconds(3));
    for (; !stop.stop_requested(); pause = options.sampleInterval) {
      sampler.sample(*board.at(Clock::now() + pause, stop), *cgroups, *proc,
                     std::bind_front(&Coroner::noteSample, &coroner));
    }
  });
  const std::jthread watching([&](const std::stop_token& stop) {
    if (!options.rescueThreshold) return;
    Lookout lookout(client, *cgroups, *proc, *options.rescueThreshold);
    while (!stop.stop_requested()) lookout.round(*board.at(Clock::now() + Lookout::kInterval, stop), stop);
  });
  termination.wait();
  return {};
}

}  // namespace vmfit::agent
