#include "app/controller/rescuer.h"

#include "app/controller/objects.h"
#include "io/daemon/log.h"
#include "io/kube/typed_reads.h"

namespace vmfit::controller {
namespace {

using Outcome = api::RescueDecision::Outcome;

constexpr daemon::MetricName kRescues{"vmfit_controller_rescues_total",
                                      "Answers to containers that were running out of memory."};
constexpr daemon::MetricName kRescueBytes{"vmfit_controller_rescue_bytes_total",
                                          "Memory that rescues have added to limits."};

daemon::MetricLabels labelsOf(Outcome outcome) { return {{"outcome", std::string(nameOf(outcome))}}; }

/// A pass reads the request itself, so nothing of it is kept.
kube::Informer<std::monostate>::Handlers queueEach(WorkQueue& queue) {
  const auto add = [&queue](auto changes, const kube::SyncStatus& /*status*/) {
    for (const auto& change : changes)
      if (!change.isDeleted()) queue.add(change.key);
  };
  const auto warn = [](const kube::SyncStatus& status) {
    if (status.state == kube::WatchState::Synced) return;
    daemon::log(daemon::Level::Warning, "cannot follow RescueRequests, and so rescues no VM",
                {{"state", kube::nameOf(status.state)}, {"why", status.why}});
  };
  return {[](const manifest::Value& /*object*/) { return std::monostate(); }, add, warn};
}

}  // namespace

Rescuer::Rescuer(kube::Client& client, WorkQueue& queue, EventRecorder& recorder, daemon::Metrics& metrics,
                 const kube::WatchOptions& options)
    : client_(client),
      recorder_(recorder),
      metrics_(metrics),
      requests_(client, {kube::kRescueRequests}, queueEach(queue), options) {
  // An alert on an increase misses a series that starts at 1.
  for (const Outcome outcome :
       {Outcome::Rescued, Outcome::Capped, Outcome::Blocked, Outcome::Refused, Outcome::Leak})
    metrics_.counter(kRescues, labelsOf(outcome));
  metrics_.counter(kRescueBytes);
}

kube::Reply<std::optional<rescue::RescueCase>> Rescuer::read(const Key& key,
                                                             const std::stop_token& stop) const {
  const auto reply = client_.get({kube::kRescueRequests, key.ns, key.name}, stop);
  if (!reply && reply.error().isNotFound()) return std::nullopt;
  return kube::parsed(reply, api::readRescueRequest).map([](api::RescueRequest request) {
    return std::optional(rescue::RescueCase{std::move(request)});
  });
}

kube::Reply<void> Rescuer::write(resize::Observed& observed, rescue::RescueCase& rescue,
                                 const rescue::RescueStep& step, const std::stop_token& stop) const {
  if (const auto* ledger = std::get_if<resize::WriteLedger>(&step))
    return controller::write(client_, observed, *ledger, stop);
  if (const auto* helper = std::get_if<rescue::ResizeHelper>(&step)) {
    return resizeContainer(client_, observed, helper->pod, helper->container, helper->memory,
                           rescue.helperRefusal, stop);
  }
  const auto& next = std::get<rescue::WriteDecision>(step);
  const auto reply = client_.update({kube::kRescueRequests, next.request.ns, next.request.name, "status"},
                                    toJson(next.request), stop);
  return kube::parsed(reply, api::readRescueRequest).map([&](api::RescueRequest written) {
    rescue = {std::move(written)};
    announce(observed.vmi, next.decision);
  });
}

void Rescuer::announce(const api::Instance& vmi, const api::RescueDecision& decision) const {
  if (decision.outcome == Outcome::Granted) return;
  metrics_.counter(kRescues, labelsOf(decision.outcome)).add();
  const bool rescued = decision.outcome == Outcome::Rescued;
  if (rescued) metrics_.counter(kRescueBytes).add(static_cast<double>(decision.step.count()));
  // Even a rescue is a warning: the VM needs more than it is given at its start.
  recorder_.warn(vmi, fmt::format("{}{}", rescued ? "" : "Rescue", nameOf(decision.outcome)),
                 fmt::format("Container {}.", decision.message));
}

}  // namespace vmfit::controller
