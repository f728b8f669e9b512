#include "app/controller/event_recorder.h"

#include "core/resize/planner.h"
#include "io/daemon/log.h"
#include "io/kube/lease.h"

namespace vmfit::controller {
namespace {

using Phase = api::Resize::Phase;
using Type = kube::Event::Type;

constexpr daemon::MetricName kResizes{"vmfit_controller_resizes_total",
                                      "Resizes that have ended, by their last phase and the reason for it."};
constexpr daemon::MetricName kPhaseDuration{"vmfit_controller_phase_duration_seconds",
                                            "How long the phases of resizes took, in whole seconds."};

}  // namespace

EventRecorder::EventRecorder(kube::Client& client, daemon::Metrics& metrics)
    : metrics_(metrics), events_(client) {
  metrics_.counter(kResizes, {{"outcome", std::string(nameOf(Phase::Resized))}, {"reason", ""}});
}

void EventRecorder::announce(const api::Instance& vmi, const api::Resize* previous,
                             const api::Resize& resize) {
  if (previous && !previous->isOver()) {
    metrics_
        .histogram(kPhaseDuration, {{"phase", std::string(nameOf(previous->phase))}},
                   {0, 1, 2, 5, 15, 60, 300})
        .observe(static_cast<double>((resize.since - previous->since).count()));
  }
  const std::string phase(nameOf(resize.phase));
  if (resize.isOver())
    metrics_.counter(kResizes, {{"outcome", phase}, {"reason", resize.reason.name()}}).add();
  if (resize.phase == Phase::Recording) return;
  const bool troubled = !resize.reason.empty() && (resize.isOver() || resize.phase == Phase::GrowingPod);
  send(vmi, troubled ? Type::Warning : Type::Normal,
       resize.phase == Phase::Resized ? phase : "Resize" + phase, resize::describeProgress(resize));
}

void EventRecorder::warn(const api::Instance& vmi, std::string reason, std::string message) {
  send(vmi, Type::Warning, std::move(reason), std::move(message));
}

void EventRecorder::send(const api::Instance& vmi, Type type, std::string reason, std::string message) {
  daemon::log(type == Type::Warning ? daemon::Level::Warning : daemon::Level::Info, message,
              {{"namespace", vmi.ns}, {"name", vmi.name}, {"reason", reason}});
  events_.add({.about = {kube::kVirtualMachineInstances, vmi.ns, vmi.name},
               .uid = vmi.uid,
               .type = type,
               .reason = std::move(reason),
               .message = std::move(message),
               .component = std::string(kube::kControllerName)});
}

}  // namespace vmfit::controller
