#include "app/agent/agent.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "app/agent/autoscale/guest_reader.h"
#include "app/agent/locks/lock_loop.h"
#include "app/agent/measure/sampler.h"
#include "app/agent/oom/oom_recorder.h"
#include "app/agent/pods/node_watcher.h"
#include "app/agent/pods/published_pods.h"
#include "app/agent/rescue/pressure_monitor.h"
#include "app/agent/resize/order_executor.h"
#include "io/daemon/footprint.h"
#include "io/daemon/log.h"
#include "io/daemon/server.h"
#include "io/daemon/termination.h"

namespace vmfit::agent {
namespace {

using daemon::Level;

constexpr daemon::MetricName kCgroupVersion{"vmfit_agent_cgroup_version",
                                            "On version 1, overhead, room, kills and pressure are unknown."};

Result<linux::CgroupTree> openCgroups(const AgentOptions& options) {
  Result<linux::CgroupTree> cgroups = linux::CgroupTree::open(options.cgroupMount, options.kubeletCgroupRoot);
  if (cgroups && !cgroups->hasPods()) {
    return fail("the kubelet's cgroup for pods is not in {} under {}: is that the kubelet's cgroupRoot?",
                options.cgroupMount, options.kubeletCgroupRoot);
  }
  if (cgroups && cgroups->version() == 1) {
    daemon::log(Level::Warning,
                "this node has cgroup v1: lock limits work, but overhead, room, OOM kills and pressure "
                "cannot be measured, and no VM is rescued");
  }
  return cgroups;
}

}  // namespace

Result<void> runAgent(const kube::Config& connection, const AgentOptions& options) {
  daemon::keepHeapSmall();
  daemon::Termination termination;
  const Result<linux::CgroupTree> cgroups = openCgroups(options);
  if (!cgroups) return fail(cgroups.error());
  const std::optional<linux::Directory> proc = linux::Directory::open(options.procMount);
  if (!proc) return fail("cannot open {}", options.procMount);

  daemon::Metrics metrics;
  Sampler sampler(3 * options.sampleInterval);
  metrics.onScrape([&](daemon::Scrape& scrape) {
    scrape.gauge(kCgroupVersion, {}, cgroups->version());
    sampler.expose(scrape, Clock::now());
  });
  PublishedPods published;
  kube::Client client(connection);
  std::optional<OrderExecutor> executor;
  if (options.resizeGuests) {
    executor.emplace(client, options.node, *cgroups, *proc, metrics);
    metrics.onScrape([&](daemon::Scrape& scrape) { executor->expose(scrape); });
  }
  std::optional<GuestReader> guestReader;
  if (options.autoscales) {
    guestReader.emplace(client, options.node, *cgroups, *proc, options.meter);
    metrics.onScrape([&](daemon::Scrape& scrape) { guestReader->expose(scrape); });
  }
  OomRecorder oomRecorder(client, *cgroups, options.node, metrics);
  NodeWatcher watcher(
      client, options.node, options.rescueThreshold ? std::optional(options.rescueCap) : std::nullopt,
      [&](VmPodIndex::VmPods vmPods) {
        if (executor) executor->adopt(vmPods);
        oomRecorder.follow(vmPods);
        published.publish(std::move(vmPods));
      },
      std::bind_front(&OomRecorder::notePod, &oomRecorder));
  metrics.onScrape([&](daemon::Scrape& scrape) { watcher.expose(scrape); });
  const auto ready = [&] {
    return watcher.readiness().and_then([&] { return executor ? executor->readiness() : Result<void>(); });
  };
  const auto status =
      daemon::serveStatus(options.statusAddress, metrics, ready, [&] { return watcher.describeStale(); },
                          {options.metricsTokenFile});
  if (!status) return fail(status.error());
  daemon::log(Level::Info, "agent started", {{"node", options.node}, {"statusPort", status->port()}});

  LockLoop rounds(*cgroups, *proc, watcher, metrics);
  const std::jthread locking([&](const std::stop_token& stop) { rounds.run(published, stop); });
  // A thread of its own, because reading a process's memory map waits for that process.
  const std::jthread sampling([&](const std::stop_token& stop) {
    if (options.sampleInterval.count() == 0) return;
    // The first sample comes early, so that a restart leaves only a short gap.
    auto pause = std::min<std::chrono::milliseconds>(options.sampleInterval, std::chrono::seconds(3));
    for (; !stop.stop_requested(); pause = options.sampleInterval) {
      sampler.sample(*published.at(Clock::now() + pause, stop), *cgroups, *proc,
                     std::bind_front(&OomRecorder::noteSample, &oomRecorder));
    }
  });
  // Lending has a thread of its own, so that it never waits for the API server.
  Lender lender(*cgroups, *proc, options.loanTerm);
  const std::jthread lending([&](const std::stop_token& stop) {
    while (options.rescueThreshold && !stop.stop_requested()) {
      const PublishedPods::Snapshot vmPods = published.at(Clock::now() + Lender::kInterval, stop);
      lender.lendAll(*vmPods, Clock::now());
    }
  });
  const std::jthread watching([&](const std::stop_token& stop) {
    if (!options.rescueThreshold) return;
    PressureMonitor pressureMonitor(client, *cgroups, *proc, lender, *options.rescueThreshold);
    while (!stop.stop_requested())
      pressureMonitor.checkAll(*published.at(Clock::now() + PressureMonitor::kInterval, stop), stop);
  });
  const std::jthread reading([&](const std::stop_token& stop) {
    while (guestReader && !stop.stop_requested())
      guestReader->readAll(*published.at(Clock::now() + GuestReader::kInterval, stop), stop);
  });
  termination.wait();
  return {};
}

}  // namespace vmfit::agent
