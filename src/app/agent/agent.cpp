#include "app/agent/agent.h"

#include <algorithm>
#include <functional>
#include <thread>

#include <malloc.h>

#include "app/agent/locks/lock_loop.h"
#include "app/agent/measure/sampler.h"
#include "app/agent/oom/oom_recorder.h"
#include "app/agent/pods/node_watcher.h"
#include "app/agent/pods/published_pods.h"
#include "app/agent/rescue/pressure_monitor.h"
#include "app/agent/resize/order_executor.h"
#include "io/daemon/log.h"
#include "io/daemon/server.h"
#include "io/daemon/termination.h"

namespace vmfit::agent {
namespace {

using serve::Level;

constexpr serve::MetricName kCgroupVersion{"vmfit_agent_cgroup_version",
                                           "On version 1, overhead, room, kills and pressure are unknown."};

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
  metrics.onScrape([&](serve::Scrape& scrape) { follower.expose(scrape); });
  const auto ready = [&] {
    return follower.readiness().and_then([&] { return executor ? executor->readiness() : Result<void>(); });
  };
  const auto status =
      serve::serveStatus(options.statusAddress, metrics, ready, [&] { return follower.describeStale(); },
                         {options.metricsTokenFile});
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
