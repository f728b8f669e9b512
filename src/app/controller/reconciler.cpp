#include "app/controller/reconciler.h"

#include <algorithm>

#include "app/controller/objects.h"
#include "core/admission/stale_context.h"
#include "io/daemon/holds.h"
#include "io/daemon/log.h"

namespace vmfit::controller {
namespace {

using namespace std::chrono_literals;
using Clock = WorkQueue::Clock;

/// A whole resize takes fewer.
constexpr int kMostWritesInAPass = 16;
/// In case the change that a resize waits for is missed.
constexpr Clock::duration kRecheckInterval = 30s;
constexpr int kLeasesOfPatience = 3;
constexpr const char* kNoLongerLeads = "this replica no longer leads";

constexpr serve::MetricName kPassDuration{"vmfit_controller_reconcile_duration_seconds",
                                          "Time to read a VM's objects and make the writes that are due."};
constexpr serve::MetricName kFailures{"vmfit_controller_reconcile_errors_total",
                                      "Passes that are repeated later. Conflicts are to be expected."};

tl::unexpected<kube::ApiError> failure(Error error) {
  return tl::unexpected(kube::ApiError{std::move(error)});
}

}  // namespace

Reconciler::Reconciler(const Parts& parts, const Options& options, serve::Metrics& metrics)
    : parts_(parts),
      options_(options),
      announcer_(parts.client, metrics),
      duration_(metrics.histogram(kPassDuration, {}, {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5})),
      conflicts_(metrics.counter(kFailures, {{"kind", "conflict"}})),
      errors_(metrics.counter(kFailures, {{"kind", "other"}})),
      retries_(kLeasesOfPatience * options.lease) {
  if (options.rescue) rescuer_.emplace(parts.client, parts.queue, announcer_, metrics, options.watch);
}

template <typename Planner>
std::invoke_result_t<Planner, sizing::Environment> Reconciler::nextStep(plan::Observed& observed,
                                                                        const Planner& planner) const {
  const auto view = parts_.context.view();
  auto env = sizing::makeEnvironment(view.context);
  if (!env) return fail(env.error());
  env->vmfit = options_.installation;
  env->assumesReservedOverhead = false;
  observed.now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  // Unlike `webhookSkips`, this gives a Namespace that has not been seen yet no benefit of the doubt.
  observed.served = options_.namespaces.matches(view.context.namespaceLabels(observed.vmi.ns));
  return planner(*env);
}

kube::Reply<std::optional<plan::Wait>> Reconciler::rescue(plan::Observed& observed,
                                                          std::optional<plan::RescueCase>& known,
                                                          const std::stop_token& stop) {
  if (rescuer_ && !known) {
    auto read = rescuer_->read({observed.vmi.ns, observed.vmi.name}, stop);
    if (!read) return tl::unexpected(read.error());
    known = std::move(*read);
  }
  if (!known) return plan::Wait();
  const auto step = nextStep(observed, [&](const sizing::Environment& env) {
    return plan::nextRescueStep(observed, *known, *options_.rescue, options_.limits, env);
  });
  if (!step) return failure(step.error());
  if (const auto* wait = std::get_if<plan::Wait>(&*step)) return *wait;
  if (!parts_.lease.leads()) return failure({kNoLongerLeads});
  if (std::holds_alternative<plan::ResizeHelper>(*step))
    if (const auto may = plan::mayResizePods(parts_.context.view().stale); !may) return failure(may.error());
  return rescuer_->write(observed, *known, *step, stop).map([] { return std::optional<plan::Wait>(); });
}

kube::Reply<void> Reconciler::take(const plan::ResizeStep& step, plan::Observed& observed,
                                   const std::stop_token& stop) {
  if (!parts_.lease.leads()) return failure({kNoLongerLeads});
  if (std::holds_alternative<plan::ResizePod>(step))
    if (const auto may = plan::mayResizePods(parts_.context.view().stale); !may) return failure(may.error());
  const std::optional<model::Record> before = observed.record;
  const std::string version = observed.vmi.version;
  if (const auto written = write(parts_.client, observed, step, stop); !written)
    return tl::unexpected(written.error());
  if (std::holds_alternative<plan::WriteRecord>(step)) {
    announcer_.announce(observed.vmi, before ? &before->resize : nullptr, observed.record->resize);
    // The refusal was of the attempt as it stood, but stays known for the tidying up after one that has
    // ended.
    if (!observed.record->resize.isOver()) observed.podRefusal.reset();
  } else if (!std::holds_alternative<plan::ResizePod>(step) && observed.vmi.version == version) {
    return failure({"a write to the VMI had no effect: is vmfit's webhook running?"});
  }
  return {};
}

kube::Reply<plan::Wait> Reconciler::settle(plan::Observed& observed, const std::stop_token& stop) {
  std::optional<plan::RescueCase> rescueCase;
  for (int writes = 0; writes < kMostWritesInAPass; ++writes) {
    const Result<plan::ResizeStep> step = nextStep(observed, [&](const sizing::Environment& env) {
      return plan::nextResizeStep(observed, options_.limits, env);
    });
    if (!step) return failure(step.error());
    if (const auto* wait = std::get_if<plan::Wait>(&*step)) {
      const auto rest = wait->busy ? std::optional(*wait) : rescue(observed, rescueCase, stop);
      if (!rest) return tl::unexpected(rest.error());
      if (!*rest) continue;
      if (!wait->warning.empty()) announcer_.warn(observed.vmi, "OverheadRefused", wait->warning);
      parts_.fleet.setShrinkUnmet({observed.vmi.ns, observed.vmi.name}, wait->shrinkUnmet);
      return **rest;
    }
    if (const auto taken = take(*step, observed, stop); !taken) return tl::unexpected(taken.error());
  }
  return failure({"the VM's objects do not settle"});
}

kube::Reply<plan::Wait> Reconciler::reconcile(const Key& key, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  const std::optional<RecentReads::Read> kept = recent_.take(key, start);
  auto read =
      observe(parts_.client, key, parts_.fleet.versionsOf(key), kept ? &kept->observed : nullptr, stop);
  if (!read) return tl::unexpected(read.error());
  if (!*read) return plan::Wait();
  kube::Reply<plan::Wait> wait = settle(**read, stop);
  if (wait) recent_.keep(key, {std::move(**read), kept ? kept->since : start}, Clock::now());
  return wait;
}

void Reconciler::revisit(const Key& key, const plan::Wait& wait) {
  retries_.succeeded(key);
  parts_.fleet.setBusy(key, wait.busy);
  if (!wait.busy) return;
  const Clock::duration left =
      wait.deadline ? *wait.deadline - std::chrono::system_clock::now() : kRecheckInterval;
  parts_.queue.add(key, WorkQueue::Priority::Resize, std::min(left, kRecheckInterval));
}

void Reconciler::retry(const Key& key, const kube::ApiError& error, const std::stop_token& stop) {
  const bool conflict = error.isConflict();
  (conflict ? conflicts_ : errors_).add();
  serve::log(conflict || stop.stop_requested() ? serve::Level::Debug : serve::Level::Warning,
             "will try again", {{"namespace", key.ns}, {"name", key.name}, {"error", error.message}});
  const Retries::Next next = retries_.failed(key, conflict, Clock::now());
  // Whatever is wrong, KubeVirt gets the VM back. If this fails too, it is tried again with the pass.
  if (next.releasesHold && parts_.lease.leads())
    std::ignore = serve::releaseHoldOf(parts_.client, key.ns, key.name, stop);
  parts_.queue.add(key, WorkQueue::Priority::Resize, next.pause);
}

void Reconciler::work(const std::stop_token& stop) {
  while (const std::optional<Key> key = parts_.queue.take(stop)) {
    const Clock::time_point start = Clock::now();
    parts_.fleet.setBusy(*key, true);
    const auto pass = checked([&] { return reconcile(*key, stop); });
    const kube::Reply<plan::Wait> wait = pass ? *pass : failure(pass.error());
    duration_.observe(std::chrono::duration<double>(Clock::now() - start).count());
    wait ? revisit(*key, *wait) : retry(*key, wait.error(), stop);
    parts_.queue.done(*key);
  }
  retries_.clear();
}

}  // namespace vmfit::controller
