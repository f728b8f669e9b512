#include "app/controller/reconciler.h"

#include <algorithm>

#include "app/controller/objects.h"
#include "core/admission/stale_context.h"
#include "io/daemon/holds.h"
#include "io/daemon/log.h"
#include "io/kube/clock.h"

namespace vmfit::controller {
namespace {

using namespace std::chrono_literals;
using Clock = WorkQueue::Clock;
using kube::failure;

/// A whole resize takes fewer, with the autoscaler's writes.
constexpr int kMostWritesInAPass = 24;
/// In case the change that a resize waits for is missed.
constexpr Clock::duration kRecheckInterval = 30s;
/// For how many durations of the Lease passes may fail before their VM is given back to KubeVirt.
constexpr int kLeasesBeforeRelease = 3;

constexpr daemon::MetricName kPassDuration{"vmfit_controller_reconcile_duration_seconds",
                                           "Time to read a VM's objects and make the writes that are due."};
constexpr daemon::MetricName kFailures{"vmfit_controller_reconcile_errors_total",
                                       "Passes that are repeated later. Conflicts are to be expected."};

}  // namespace

Reconciler::Reconciler(const Parts& parts, const Options& options, daemon::Metrics& metrics)
    : parts_(parts),
      options_(options),
      recorder_(parts.client, metrics),
      duration_(metrics.histogram(kPassDuration, {}, {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5})),
      conflicts_(metrics.counter(kFailures, {{"kind", "conflict"}})),
      errors_(metrics.counter(kFailures, {{"kind", "other"}})),
      retries_(kLeasesBeforeRelease * options.lease) {
  if (options.rescue) rescuer_.emplace(parts.client, parts.queue, recorder_, metrics, options.watch);
  if (options.autoscales)
    autoscaler_.emplace(parts.client, parts.queue, recorder_, metrics, options.keepsSpareNode, options.watch);
}

template <typename Planner>
std::invoke_result_t<Planner, sizing::Environment> Reconciler::nextStep(resize::Observed& observed,
                                                                        const Planner& planner) const {
  const auto view = parts_.context.view();
  auto env = sizing::installedEnvironment(view.context, options_.installation);
  if (!env) return fail(env.error());
  observed.now = presentTime();
  // Unlike `webhookSkips`, this gives a Namespace that has not been seen yet no benefit of the doubt.
  observed.served = options_.namespaces.matches(view.context.namespaceLabels(observed.vmi.ns));
  return planner(*env);
}

kube::Reply<void> Reconciler::mayWrite(bool resizesPod) const {
  if (!parts_.lease.leads()) return failure("this replica no longer leads");
  const Result<void> may =
      resizesPod ? admission::mayResizePods(parts_.context.view().stale) : Result<void>();
  return may ? kube::Reply<void>() : failure(may.error().message);
}

kube::Reply<std::optional<resize::Wait>> Reconciler::rescue(resize::Observed& observed,
                                                            std::optional<rescue::RescueCase>& known,
                                                            const std::stop_token& stop) {
  if (rescuer_ && !known) {
    auto read = rescuer_->read({observed.vmi.ns, observed.vmi.name}, stop);
    if (!read) return tl::unexpected(read.error());
    known = std::move(*read);
  }
  if (!known) return resize::Wait();
  const auto step = nextStep(observed, [&](const sizing::Environment& env) {
    return rescue::nextRescueStep(observed, *known, *options_.rescue, options_.limits, env);
  });
  if (!step) return failure(step.error().message);
  if (const auto* wait = std::get_if<resize::Wait>(&*step)) return *wait;
  if (auto may = mayWrite(std::holds_alternative<rescue::ResizeHelper>(*step)); !may)
    return tl::unexpected(may.error());
  return rescuer_->write(observed, *known, *step, stop).map([] { return std::optional<resize::Wait>(); });
}

kube::Reply<std::optional<resize::Wait>> Reconciler::autoscale(resize::Observed& observed,
                                                               std::optional<Autoscaler::Record>& known,
                                                               const std::stop_token& stop) {
  const auto written = [] { return std::optional<resize::Wait>(); };
  if (!autoscaler_ || !autoscaler_->concerns(observed)) {
    const auto unmark = autoscale::unmarking(observed);
    return unmark ? execute(*unmark, observed, stop).map(written) : resize::Wait();
  }
  if (!known) {
    auto read = autoscaler_->read({observed.vmi.ns, observed.vmi.name}, stop);
    if (!read) return tl::unexpected(read.error());
    known.emplace(std::move(*read));
  }
  const auto turn = autoscaler_->takeTurn();
  const auto step = nextStep(
      observed, [&](const sizing::Environment& env) { return autoscaler_->nextStep(observed, *known, env); });
  if (!step) return failure(step.error().message);
  if (const auto* wait = std::get_if<resize::Wait>(&*step)) return *wait;
  if (auto may = mayWrite(std::holds_alternative<api::MachineEdit>(*step)); !may)
    return tl::unexpected(may.error());
  return autoscaler_->write(observed, *known, *step, stop).map(written);
}

kube::Reply<void> Reconciler::execute(const resize::ResizeStep& step, resize::Observed& observed,
                                      const std::stop_token& stop) {
  if (auto may = mayWrite(std::holds_alternative<resize::ResizePod>(step)); !may)
    return tl::unexpected(may.error());
  const std::optional<api::Record> before = observed.record;
  const std::string version = observed.vmi.version;
  if (const auto written = write(parts_.client, observed, step, stop); !written)
    return tl::unexpected(written.error());
  if (std::holds_alternative<resize::WriteRecord>(step)) {
    const api::Record& record = *observed.record;
    if (!record.hasEarlyOrder())
      recorder_.announce(observed.vmi, before ? &before->resize : nullptr, record.resize);
    // The refusal was of the attempt as it stood, but stays known for the tidying up after one that has
    // ended.
    if (!record.resize.isOver()) observed.podRefusal.reset();
  } else if (!std::holds_alternative<resize::ResizePod>(step) && observed.vmi.version == version) {
    return failure("a write to the VMI had no effect: is vmfit's webhook running?");
  }
  return {};
}

kube::Reply<resize::Wait> Reconciler::settle(resize::Observed& observed, const std::stop_token& stop) {
  std::optional<rescue::RescueCase> rescueCase;
  std::optional<Autoscaler::Record> autoscaleRecord;
  const auto rescueAndAutoscale = [&] {
    auto rescued = rescue(observed, rescueCase, stop);
    if (!rescued || !*rescued) return rescued;
    auto scaled = autoscale(observed, autoscaleRecord, stop);
    return scaled && *scaled && (*rescued)->busy ? rescued : scaled;
  };
  for (int writes = 0; writes < kMostWritesInAPass; ++writes) {
    const Result<resize::ResizeStep> step = nextStep(observed, [&](const sizing::Environment& env) {
      return resize::nextResizeStep(observed, options_.limits, env);
    });
    if (!step) return failure(step.error().message);
    const auto* wait = std::get_if<resize::Wait>(&*step);
    if (!wait) {
      if (const auto done = execute(*step, observed, stop); !done) return tl::unexpected(done.error());
      continue;
    }
    const auto rest = wait->busy ? std::optional(*wait) : rescueAndAutoscale();
    if (!rest) return tl::unexpected(rest.error());
    if (!*rest) continue;
    if (!wait->warning.empty()) recorder_.warn(observed.vmi, "OverheadRefused", wait->warning);
    parts_.index.setShrinkUnmet({observed.vmi.ns, observed.vmi.name}, wait->shrinkUnmet);
    return **rest;
  }
  return failure("the VM's objects do not settle");
}

kube::Reply<resize::Wait> Reconciler::reconcile(const Key& key, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  const std::optional<RecentReads::Read> kept = recent_.take(key, start);
  auto read =
      observe(parts_.client, key, parts_.index.versionsOf(key), kept ? &kept->observed : nullptr, stop);
  if (!read) return tl::unexpected(read.error());
  if (!*read) return resize::Wait();
  kube::Reply<resize::Wait> wait = settle(**read, stop);
  if (wait) recent_.keep(key, {std::move(**read), kept ? kept->since : start}, Clock::now());
  return wait;
}

void Reconciler::requeueIfBusy(const Key& key, const resize::Wait& wait) {
  retries_.succeeded(key);
  parts_.index.setBusy(key, wait.busy);
  if (!wait.busy) return;
  const Clock::duration left =
      wait.deadline ? *wait.deadline - std::chrono::system_clock::now() : kRecheckInterval;
  parts_.queue.add(key, WorkQueue::Priority::Resize, std::min(left, kRecheckInterval));
}

void Reconciler::retry(const Key& key, const kube::ApiError& error, const std::stop_token& stop) {
  const bool conflict = error.isConflict();
  (conflict ? conflicts_ : errors_).add();
  daemon::log(conflict || stop.stop_requested() ? daemon::Level::Debug : daemon::Level::Warning,
              "will try again", {{"namespace", key.ns}, {"name", key.name}, {"error", error.message}});
  const Retries::Next next = retries_.failed(key, conflict, Clock::now());
  // Whatever is wrong, KubeVirt gets the VM back. If this fails too, it is tried again with the pass.
  if (next.releasesHold && parts_.lease.leads())
    std::ignore = daemon::releaseHoldOf(parts_.client, key, stop);
  parts_.queue.add(key, WorkQueue::Priority::Resize, next.pause);
}

void Reconciler::work(const std::stop_token& stop) {
  while (const std::optional<Key> key = parts_.queue.take(stop)) {
    const Clock::time_point start = Clock::now();
    parts_.index.setBusy(*key, true);
    const auto pass = checked([&] { return reconcile(*key, stop); });
    const kube::Reply<resize::Wait> wait = pass ? *pass : failure(pass.error().message);
    duration_.observe(std::chrono::duration<double>(Clock::now() - start).count());
    wait ? requeueIfBusy(*key, *wait) : retry(*key, wait.error(), stop);
    parts_.queue.done(*key);
  }
  retries_.clear();
}

}  // namespace vmfit::controller
