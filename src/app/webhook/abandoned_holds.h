#pragma once

#include <stop_token>

#include "io/kube/lease.h"

namespace vmfit::webhook {

/// Until `stop`: releases all holds once, each time that the controller has left its Lease for good. A VMI
/// that nobody writes to would else stay held, and KubeVirt would never resize it.
void releaseAbandonedHolds(kube::Client& client, const kube::LeaseObserver& controller,
                           const std::stop_token& stop);

}  // namespace vmfit::webhook
