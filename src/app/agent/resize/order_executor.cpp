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

/// A worker is busy for as long as its launcher takes to answer.
constexpr std::size_t kMostWorkers = 24;

/// Polling adds at most a twentieth to the time that a guest takes, and one that stalls costs little.
std::chrono::nanoseconds pollInterval(std::chrono::nanoseconds waited) {
  using namespace std::chrono_literals;
  return std::clamp<std::chrono::nanoseconds>(waited / 20, 20ms, 5s);
}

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
  kube::Informer<Record>::Handlers handlers{
      .transform = [](const manifest::Value& object) { return api::readWith(api::readRecord, object); },
      .changed = [this](auto changes, const kube::SyncStatus& /*status*/) { apply(changes); }};
  records_.emplace(client_, query, std::move(handlers), kube::WatchOptions{.cachedLists = true});
}

OrderExecutor::~OrderExecutor() {
  records_.reset();
  {
    const std::scoped_lock lock(mutex_);
    stop_.request_stop();  // under the lock, so that no worker misses it on its way to wait
  }
  changed_.notify_all();
  workers_.clear();
}

Result<void> OrderExecutor::readiness() const {
  const kube::WatchState state = records_->status().state;
  if (!kube::isCurrent(state)) return fail("{}: {}", kube::kInstanceRecords.kind, kube::nameOf(state));
  return {};
}

void OrderExecutor::expose(daemon::Scrape& scrape) const {
  const std::scoped_lock lock(mutex_);
  scrape.gauge(kOpenOrders, {}, static_cast<double>(jobs_.size()));
}

void OrderExecutor::adopt(const VmPodIndex::VmPods& vmPods) {
  const std::scoped_lock lock(mutex_);
  vmPods_.clear();
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) vmPods_.emplace(vmPod->podUid, vmPod);
  changed_.notify_all();
}

void OrderExecutor::apply(std::span<kube::Change<Record>> changes) {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, version, record, error] : changes) {
    if (error) warnOf({.ns = key.ns, .name = key.name}, "cannot use an InstanceRecord", *error);
    if (!record || !hasOpenOrder(*record) || record->order->node != node_) {
      if (const auto job = jobs_.find(key); job != jobs_.end()) job->second.closed = true;
      continue;
    }
    Job& job = jobs_.try_emplace(key, GuestResizer(cgroups_, proc_, stop_.get_token())).first->second;
    job.closed = false;
    const bool isNew = !sameOrder(*record, job.watched);
    if (!isNew && record->resize.phase == job.watched.resize.phase) continue;
    job.watched = std::move(*record);
    job.stored.reset();
    job.phaseStart = job.due = std::chrono::steady_clock::now();
    if (isNew) job.start = job.phaseStart;
  }
  std::erase_if(jobs_, [](const auto& each) { return each.second.closed && !each.second.running; });
  startWorkers();
  changed_.notify_all();
}

void OrderExecutor::startWorkers() {
  std::erase_if(workers_, [](const auto& worker) {
    return worker.wait_for(std::chrono::seconds::zero()) == std::future_status::ready;
  });
  for (; working_ < std::min(jobs_.size(), kMostWorkers); ++working_)
    workers_.push_back(std::async(std::launch::async, &OrderExecutor::work, this, stop_.get_token()));
}

std::shared_ptr<const VmPod> OrderExecutor::vmPodOf(const Record& record) const {
  const auto found = vmPods_.find(record.pod.uid);
  const bool fits =
      found != vmPods_.end() && found->second->ns == record.ns && found->second->vm == record.name;
  return fits ? found->second : nullptr;
}

OrderExecutor::Jobs::iterator OrderExecutor::nextJob() {
  auto next = jobs_.end();
  for (auto each = jobs_.begin(); each != jobs_.end(); ++each) {
    const Job& job = each->second;
    if (!job.running && (next == jobs_.end() || job.due < next->second.due) && vmPodOf(job.watched))
      next = each;
  }
  return next;
}

void OrderExecutor::work(const std::stop_token& stop) noexcept {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && working_ <= jobs_.size()) {
    const auto next = nextJob();
    const Moment due = next == jobs_.end() ? Moment::max() : next->second.due;
    if (due > std::chrono::steady_clock::now()) {
      changed_.wait_until(lock, due);
      continue;
    }
    Job& job = next->second;
    const std::shared_ptr<const VmPod> vmPod = vmPodOf(job.watched);
    const Moment start = job.start;
    const Moment phaseStart = job.phaseStart;
    Record record = job.stored.value_or(job.watched);
    if (sameOrder(record, job.watched) && hasOpenOrder(record)) {
      job.running = true;
      lock.unlock();
      attempt(record, *vmPod, job.resizer, start, stop);
      lock.lock();
      job.running = false;
    }
    if (job.phaseStart == phaseStart) {  // else the job has changed meanwhile, and is due at once
      const Moment now = std::chrono::steady_clock::now();
      job.stored = std::move(record);
      job.due = now + pollInterval(now - phaseStart);
    }
    if (job.closed) jobs_.erase(next);
    changed_.notify_all();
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
    const auto written = client_.update(addressOf(record, "status"), toJson(answered), stop);
    if (written) {
      const OrderResult* former = record.answer();
      if (!former || former->state != result->state || former->reason != result->reason)
        report(answered, start);
      answered.version = kube::metadataOf(written->root(), "resourceVersion");
      record = std::move(answered);
      return;
    }
    if (!written.error().isConflict()) return warnOf(record, "cannot report on an order", written.error());
    if (!stillStands() || !again) return;
  }
}

bool OrderExecutor::refresh(Record& record, const std::stop_token& stop) {
  const auto found = client_.get(addressOf(record), stop);
  Result<Record> read = found ? api::readWith(api::readRecord, found->root()) : fail(found.error());
  if (read) {
    record = std::move(*read);
  } else {
    warnOf(record, "cannot confirm an order", read.error());
  }
  return read.has_value();
}

void OrderExecutor::report(const Record& record, Moment start) {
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
