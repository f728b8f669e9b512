#pragma once

#include <string_view>

#include "io/daemon/log.h"
#include "io/kube/watch.h"

namespace vmfit::daemon {

/// For `WatchCallbacks::stateChanged`.
inline void logWatchState(std::string_view kind, kube::WatchState state, std::string_view why) {
  if (kube::isCurrent(state))
    log(Level::Info, "watching", {{"kind", kind}, {"state", kube::nameOf(state)}});
  else
    log(Level::Warning, "cannot watch", {{"kind", kind}, {"state", kube::nameOf(state)}, {"error", why}});
}

}  // namespace vmfit::daemon
