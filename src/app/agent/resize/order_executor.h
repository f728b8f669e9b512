#pragma once

#include <chrono>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <vector>

#include "app/agent/pods/vm_pod_index.h"
#include "app/agent/resize/guest_resizer.h"
#include "app/agent/resize/order_queue.h"
#include "io/daemon/metrics.h"
#include "io/kube/watch.h"

namespace vmfit::agent {

/// Carries out the orders that InstanceRecords hold for this node's launchers, and writes back the results.
///
/// Orders take turns on a few threads, so a few slow launchers delay no other, and the calls to one launcher
/// never overlap. All else is in the record and the domain: the agent may be killed at any time.
class OrderExecutor {
 public:
  OrderExecutor(kube::Client& client, std::string node, const linux::CgroupTree& cgroups,
                const linux::Directory& proc, daemon::Metrics& metrics);
  ~OrderExecutor();

  void adopt(const VmPodIndex::VmPods& vmPods);
  Result<void> readiness() const;
  void expose(daemon::Scrape& scrape) const;

 private:
  using Moment = OrderQueue::Moment;

  /// An open order whose launcher is known.
  struct Job {
    explicit Job(GuestResizer own) : resizer(std::move(own)) {}

    GuestResizer resizer;  ///< Only for the thread that has the turn, and all else under the lock.
    std::shared_ptr<const VmPod> vmPod;
    api::Record watched;                ///< As the watch first showed the present order.
    std::optional<api::Record> stored;  ///< As the API server last did.
    Moment start;
  };

  kube::WatchCallbacks callbacks();
  void put(const manifest::Value& object);
  void forget(const std::function<bool(const api::ObjectRef&)>& isGone);
  // These two need the lock.
  std::shared_ptr<const VmPod> vmPodOf(const api::Record& record) const;
  void dispatch();

  /// Ends once there are more workers than jobs.
  void work(const std::stop_token& stop) noexcept;
  /// One look at the guest, and its result written. Keeps `record` as the API server has it.
  void attempt(api::Record& record, const VmPod& vmPod, GuestResizer& resizer, Moment start,
               const std::stop_token& stop);
  bool refresh(api::Record& record, const std::stop_token& stop);
  kube::Reply<manifest::Document> inTurn(const std::function<kube::Reply<manifest::Document>()>& request);
  void tellOf(const api::Record& record, Moment start);

  kube::Client& client_;
  const std::string node_;
  const linux::CgroupTree& cgroups_;
  const linux::Directory& proc_;
  daemon::Metrics& metrics_;

  mutable std::mutex mutex_;
  std::stop_source stop_;
  std::condition_variable changed_;
  std::condition_variable requestEnded_;
  int requests_ = 0;
  std::map<std::string_view, std::shared_ptr<const VmPod>> vmPods_;  ///< By the pod's UID.
  std::map<api::ObjectRef, api::Record> open_;  ///< Those with an order that has no final result.
  std::set<api::ObjectRef> listed_;
  std::map<api::ObjectRef, Job> jobs_;
  OrderQueue queue_;
  std::size_t working_ = 0;  ///< Those of the workers that have not ended.
  std::vector<std::future<void>> workers_;
  std::optional<kube::Watch> watch_;
};

}  // namespace vmfit::agent
