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
class Executor {
 public:
  Executor(kube::Client& client, std::string node, const CgroupTree& cgroups, const Directory& proc,
           serve::Metrics& metrics);
  ~Executor();

  void adopt(const Roster::Wards& wards);
  Result<void> readiness() const;
  void expose(serve::Scrape& scrape) const;

 private:
  using Moment = Rota::Moment;

  /// An open order whose launcher is known.
  struct Job {
    explicit Job(Plugger own) : plugger(std::move(own)) {}

    Plugger plugger;  ///< Only for the thread that has the turn, and all else under the lock.
    std::shared_ptr<const Ward> ward;
    model::Record watched;                ///< As the watch first showed the present order.
    std::optional<model::Record> stored;  ///< As the API server last did.
    Moment start;
  };

  kube::WatchCallbacks callbacks();
  void put(const manifest::Node& object);
  void forget(const std::function<bool(const model::ObjectRef&)>& isGone);
  // These two need the lock.
  std::shared_ptr<const Ward> wardOf(const model::Record& record) const;
  void dispatch();

  /// Ends once there are more workers than jobs.
  void work(const std::stop_token& stop) noexcept;
  /// One look at the guest, and its result written. Keeps `record` as the API server has it.
  void attempt(model::Record& record, const Ward& ward, Plugger& plugger, Moment start,
               const std::stop_token& stop);
  bool refresh(model::Record& record, const std::stop_token& stop);
  kube::Reply<manifest::Document> inTurn(const std::function<kube::Reply<manifest::Document>()>& request);
  void tellOf(const model::Record& record, Moment start);

  kube::Client& client_;
  const std::string node_;
  const CgroupTree& cgroups_;
  const Directory& proc_;
  serve::Metrics& metrics_;

  mutable std::mutex mutex_;
  std::stop_source stop_;
  std::condition_variable changed_;
  std::condition_variable requestEnded_;
  int requests_ = 0;
  std::map<std::string_view, std::shared_ptr<const Ward>> wards_;  ///< By the pod's UID.
  std::map<model::ObjectRef, model::Record> open_;  ///< Those with an order that has no final result.
  std::set<model::ObjectRef> listed_;
  std::map<model::ObjectRef, Job> jobs_;
  Rota rota_;
  std::size_t working_ = 0;  ///< Those of the workers that have not ended.
  std::vector<std::future<void>> workers_;
  std::optional<kube::Watch> watch_;
};

}  // namespace vmfit::agent
