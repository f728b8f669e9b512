#include "app/webhook/abandoned_holds.h"

#include "io/daemon/holds.h"
#include "io/daemon/log.h"
#include "io/kube/system.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;

/// Returns whether none is left.
bool releaseAll(kube::Client& client, const std::stop_token& stop) {
  const auto outcomes = daemon::releaseAllHolds(client, daemon::HalfRecorded::Keep, stop);
  if (!outcomes) {
    daemon::log(daemon::Level::Warning, "cannot look for holds", {{"error", outcomes.error().message}});
    return false;
  }
  bool all = true;
  for (const auto& [vmi, outcome] : *outcomes) {
    daemon::log(daemon::Level::Warning,
                outcome ? "released a hold, since no controller leads" : "cannot release a hold",
                {{"vmi", vmi}, {"error", outcome ? "" : outcome.error().message}});
    all &= outcome.has_value();
  }
  return all;
}

}  // namespace

void releaseAbandonedHolds(kube::Client& client, const kube::LeaseObserver& controller,
                           const std::stop_token& stop) {
  bool released = false;
  for (auto pause = 1s; kube::sleepFor(pause, stop);) {
    const bool abandoned = controller.isAbandoned();
    released = abandoned && (released || releaseAll(client, stop));
    pause = abandoned && !released ? 30s : 1s;
  }
}

}  // namespace vmfit::webhook
