#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "app/agent/measure/usage.h"
#include "io/daemon/metrics.h"

namespace vmfit::agent {

/// The latest measurements of a node's VMs. Sampling and scraping may be on different threads.
class Sampler {
 public:
  using Clock = std::chrono::steady_clock;

  /// A sample older than `maxAge` is not shown: reading a process can block, and old is not current.
  explicit Sampler(Clock::duration maxAge) : maxAge_(maxAge) {}

  /// Measures these VM pods, and forgets all others.
  void sample(std::span<const std::shared_ptr<const VmPod>> vmPods, const linux::CgroupTree& cgroups,
              const linux::Directory& proc,
              const std::function<void(const VmPod&, const Usage&)>& measured = {});
  void expose(daemon::Scrape& scrape, Clock::time_point now) const;

 private:
  struct Sample {
    std::shared_ptr<const VmPod> vmPod;
    Usage usage;
    Clock::time_point time;
  };

  const Clock::duration maxAge_;
  std::map<std::string, std::optional<Walk>> walks_;  ///< By the pod's UID. Only `sample` uses these two.
  std::size_t rounds_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Sample> samples_;       ///< By the pod's UID.
  std::optional<Clock::time_point> lastRound_;  ///< When the last one that was completed began.
};

}  // namespace vmfit::agent
