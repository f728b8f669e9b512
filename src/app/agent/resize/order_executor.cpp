#include "app/agent/resize/order_executor.h"

#include <algorithm>

#include "core/api/field.h"
#include "io/daemon/log.h"

namespace vmfit::agent {
namespace {

using api::OrderResult;
using api::Record;

constexpr daemon::MetricName kOpenOrders{"vmfit_agent_open_orders",
                                         "Orders to resize a guest that have no final result."};
constexpr daemon::MetricName kOrderResults{"vmfit_agent_order_results_total",
                                           "Times that an order reached a state, by state and reason."};
constexpr daemon::MetricName kOrderDuration{
    "vmfit_agent_order_duration_seconds",
    "From seeing an order to its final result, the guest's time included."};

/// To the API server. Each that is under way takes a connection of its own.
constexpr int kMostRequestsAtOnce = 4;

bool isFinal(const OrderResult& result) {
  return result.state == OrderResult::State::Done || result.state == OrderResult::State::Refused;
}

bool hasOpenOrder(const Record& record) {
  return record.order && !(record.answer() && isFinal(*record.answer()));
}

/// Serials start again for a new VMI of the same name.
bool sameOrder(const Record& a, const Record& b) {
  return a.order == b.order && a.instanceUid == b.instanceUid && a.pod.uid == b.pod.uid;
}

kube::Address addressOf(const Record& record, std::string_view subresource = {}) {
  return {kube::kInstanceRecords, record.ns, record.name, subresource};
}

void warnOf(const Record& record, std::string_view what, const Error& error) {
  daemon::log(daemon::Level::Warning, what,
              {{"namespace", record.ns}, {"vm", record.name}, {"error", error.message}});
}

}  // namespace

OrderExecutor::OrderExecutor(kube::Client& client, std::string node, const linux::CgroupTree& cgroups,
                             const linux::Directory& proc, daemon::Metrics& metrics)
    : client_(client), node_(std::move(node)), cgroups_(cgroups), proc_(proc), metrics_(metrics) {
  const kube::Query query{.resource = kube::kInstanceRecords,
                          .labelSelector = fmt::format("{}={}", api::kRecordNodeLabel, node_)};
  watch_.emplace(client_, query, callbacks(), kube::WatchOptions{.cachedLists = true});
}

OrderExecutor::~OrderExecutor() {
  watch_.reset();
  {
    const std::scoped_lock lock(mutex_);
    stop_.request_stop();  // under the lock, so that no worker is added after it
  }
  changed_.notify_all();
  workers_.clear();
}

kube::WatchCallbacks OrderExecutor::callbacks() {
  return {.listStarted = [this] { listed_.clear(); },
          .listed =
              [this](const manifest::Value& object) {
                listed_.insert(referenceTo(object));
                put(object);
              },
          .listFinished =
              [this] { forget([this](const api::ObjectRef& ref) { return !listed_.contains(ref); }); },
          .changed = [this](const manifest::Value& object) { put(object); },
          .deleted =
              [this](const manifest::Value& object) {
                forget([gone = referenceTo(object)](const api::ObjectRef& ref) { return ref == gone; });
              }};
}

Result<void> OrderExecutor::readiness() const {
  const kube::WatchState state = watch_->state();
  if (!kube::isCurrent(state)) return fail("{}: {}", kube::kInstanceRecords.kind, kube::nameOf(state));
  return {};
}

void OrderExecutor::expose(daemon::Scrape& scrape) const {
  const std::scoped_lock lock(mutex_);
  scrape.gauge(kOpenOrders, {}, static_cast<double>(open_.size()));
}

void OrderExecutor::adopt(const VmPodIndex::VmPods& vmPods) {
  const std::scoped_lock lock(mutex_);
  vmPods_.clear();
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) vmPods_.emplace(vmPod->podUid, vmPod);
  dispatch();
}

void OrderExecutor::put(const manifest::Value& object) {
  const api::ObjectRef ref = referenceTo(object);
  Result<Record> record = api::readWith(api::readRecord, object);
  if (!record) warnOf({.ns = ref.ns, .name = ref.name}, "cannot use an InstanceRecord", record.error());

  const std::scoped_lock lock(mutex_);
  if (record && hasOpenOrder(*record) && record->order->node == node_) {
    open_.insert_or_assign(ref, std::move(*record));
  } else {
    open_.erase(ref);
  }
  dispatch();
}

void OrderExecutor::forget(const std::function<bool(const api::ObjectRef&)>& isGone) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(open_, [&](const auto& each) { return isGone(each.first); });
  dispatch();
}

std::shared_ptr<const VmPod> OrderExecutor::vmPodOf(const Record& record) const {
  const auto found = vmPods_.find(record.pod.uid);
  const bool fits =
      found != vmPods_.end() && found->second->ns == record.ns && found->second->vm == record.name;
  return fits ? found->second : nullptr;
}

void OrderExecutor::dispatch() {
  if (stop_.stop_requested() || (open_.empty() && jobs_.empty())) return;
  std::erase_if(jobs_, [this](const auto& each) {
    const auto record = open_.find(each.first);
    return (record == open_.end() || !vmPodOf(record->second)) && queue_.close(each.first);
  });
  const Moment now = std::chrono::steady_clock::now();
  for (const auto& [ref, record] : open_) {
    std::shared_ptr<const VmPod> vmPod = vmPodOf(record);
    if (!vmPod) continue;
    const auto [job, isNew] = jobs_.try_emplace(ref, GuestResizer(cgroups_, proc_, stop_.get_token()));
    job->second.vmPod = std::move(vmPod);
    if (!isNew && sameOrder(record, job->second.watched)) continue;
    job->second.watched = record;
    job->second.start = now;
    job->second.stored.reset();
    queue_.open(ref, now);
  }
  std::erase_if(workers_, [](const auto& worker) {
    return worker.wait_for(std::chrono::seconds::zero()) == std::future_status::ready;
  });
  for (; working_ < std::min(jobs_.size(), OrderQueue::kMostTurnsAtOnce); ++working_)
    workers_.push_back(std::async(std::launch::async, &OrderExecutor::work, this, stop_.get_token()));
  changed_.notify_all();
}

void OrderExecutor::work(const std::stop_token& stop) noexcept {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && working_ <= jobs_.size()) {
    const std::optional<api::ObjectRef> ref = queue_.beginTurn(std::chrono::steady_clock::now());
    if (!ref) {
      changed_.wait_until(lock, queue_.nextDue().value_or(Moment::max()));
      continue;
    }
    Job& job = jobs_.at(*ref);  // which stays for as long as its turn
    const std::shared_ptr<const VmPod> vmPod = job.vmPod;
    const Moment start = job.start;
    Record record = job.stored.value_or(job.watched);
    if (sameOrder(record, job.watched) && hasOpenOrder(record)) {
      lock.unlock();
      attempt(record, *vmPod, job.resizer, start, stop);
      lock.lock();
      if (job.start == start) job.stored = std::move(record);
    }
    queue_.endTurn(*ref, std::chrono::steady_clock::now());
    dispatch();
  }
  --working_;
}

void OrderExecutor::attempt(Record& record, const VmPod& vmPod, GuestResizer& resizer, Moment start,
                            const std::stop_token& stop) {
  const Record given = record;
  // The watch may lag, and the controller may have shrunk the pod since it withdrew this order.
  const auto stillStands = [&] {
    return refresh(record, stop) && sameOrder(record, given) && hasOpenOrder(record);
  };
  const std::optional<OrderResult> result = resizer.advance(given, vmPod, stillStands);
  if (!result || result == record.result || stop.stop_requested()) return;

  for (bool again = true;; again = false) {
    Record answered = record;
    answered.result = result;
    const auto written =
        inTurn([&] { return client_.update(addressOf(record, "status"), toJson(answered), stop); });
    if (written) {
      const OrderResult* former = record.answer();
      if (!former || former->state != result->state || former->reason != result->reason)
        tellOf(answered, start);
      answered.version = kube::metadataOf(written->root(), "resourceVersion");
      record = std::move(answered);
      return;
    }
    if (!written.error().isConflict()) return warnOf(record, "cannot report on an order", written.error());
    if (!stillStands() || !again) return;
  }
}

bool OrderExecutor::refresh(Record& record, const std::stop_token& stop) {
  const auto found = inTurn([&] { return client_.get(addressOf(record), stop); });
  Result<Record> read = found ? api::readWith(api::readRecord, found->root()) : fail(found.error());
  if (read) {
    record = std::move(*read);
  } else {
    warnOf(record, "cannot confirm an order", read.error());
  }
  return read.has_value();
}

kube::Reply<manifest::Document> OrderExecutor::inTurn(
    const std::function<kube::Reply<manifest::Document>()>& request) {
  std::unique_lock lock(mutex_);
  requestEnded_.wait(lock, [this] { return requests_ < kMostRequestsAtOnce; });
  ++requests_;
  lock.unlock();
  kube::Reply<manifest::Document> reply = request();
  lock.lock();
  --requests_;
  requestEnded_.notify_one();
  return reply;
}

void OrderExecutor::tellOf(const Record& record, Moment start) {
  const OrderResult& result = *record.result;
  const std::string state(nameOf(result.state));
  metrics_.counter(kOrderResults, {{"state", state}, {"reason", result.reason.name()}}).add();
  if (isFinal(result)) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    metrics_.histogram(kOrderDuration, {}, {0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300})
        .observe(taken.count());
  }
  daemon::log(daemon::Level::Info, "answered an order",
              {{"namespace", record.ns},
               {"vm", record.name},
               {"serial", result.serial},
               {"state", state},
               {"reason", result.reason.name()},
               {"why", result.message}});
}

}  // namespace vmfit::agent
