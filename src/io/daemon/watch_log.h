#pragma once

#include "io/daemon/log.h"
#include "io/kube/informer.h"

namespace vmfit::daemon {

/// For an Informer's `stateChanged`.
inline void logWatchState(const kube::SyncStatus& status) {
  const Detail kind{"kind", status.resource.kind};
  const Detail state{"state", kube::nameOf(status.state)};
  if (status.isCurrent())
    log(Level::Info, "watching", {kind, state});
  else
    log(Level::Warning, "cannot watch", {kind, state, {"error", status.why}});
}

}  // namespace vmfit::daemon
