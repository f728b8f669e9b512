#pragma once

#include <chrono>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <stop_token>
#include <vector>

#include "app/agent/pods/vm_pod_index.h"
#include "app/agent/resize/guest_resizer.h"
#include "io/daemon/metrics.h"
#include "io/kube/informer.h"

namespace vmfit::agent {

/// Carries out the orders that InstanceRecords hold for this node's launchers, and writes back the results.
///
/// A pool of workers takes the orders as they fall due, so a launcher that hangs delays no other, and the
/// calls to one launcher never overlap. All else is in the record and the domain: the agent may be killed at
/// any time.
class OrderExecutor {
 public:
  OrderExecutor(kube::Client& client, std::string node, const linux::CgroupTree& cgroups,
                const linux::Directory& proc, daemon::Metrics& metrics);
  ~OrderExecutor();

  void adopt(const VmPodIndex::VmPods& vmPods);
  Result<void> readiness() const;
  void expose(daemon::Scrape& scrape) const;

 private:
  using Moment = std::chrono::steady_clock::time_point;

  /// An order that has no final result.
  struct Job {
    explicit Job(GuestResizer own) : resizer(std::move(own)) {}

    GuestResizer resizer;               ///< Only for the worker that runs the job; all else under the lock.
    api::Record watched;                ///< As the watch first showed the present order in this phase.
    std::optional<api::Record> stored;  ///< As the API server last did.
    Moment start;                       ///< Of the order.
    Moment phaseStart;                  ///< An early order is due again when the kubelet has reported.
    Moment due;
    bool running = false;
    bool closed = false;  ///< Its worker is to remove it.
  };
  using Jobs = std::map<kube::Key, Job>;

  void apply(std::span<kube::Change<api::Record>> changes);
  // These three need the lock.
  void startWorkers();
  std::shared_ptr<const VmPod> vmPodOf(const api::Record& record) const;
  /// The earliest due of those that no worker runs and whose launcher is known.
  Jobs::iterator nextJob();

  /// Ends once there are more workers than jobs.
  void work(const std::stop_token& stop) noexcept;
  /// One look at the guest, and its result written. Keeps `record` as the API server has it.
  void attempt(api::Record& record, const VmPod& vmPod, GuestResizer& resizer, Moment start,
               const std::stop_token& stop);
  bool refresh(api::Record& record, const std::stop_token& stop);
  void report(const api::Record& record, Moment start);

  kube::Client& client_;
  const std::string node_;
  const linux::CgroupTree& cgroups_;
  const linux::Directory& proc_;
  daemon::Metrics& metrics_;

  mutable std::mutex mutex_;
  std::stop_source stop_;
  std::condition_variable changed_;
  std::map<std::string_view, std::shared_ptr<const VmPod>> vmPods_;  ///< By the pod's UID.
  Jobs jobs_;
  std::size_t working_ = 0;  ///< Those of the workers that have not ended.
  std::vector<std::future<void>> workers_;
  std::optional<kube::Informer<api::Record>> records_;
};

}  // namespace vmfit::agent
