#pragma once

#include <map>
#include <string>

#include "kube/client.h"

namespace vmfit::controller {

/// Takes vmfit's hold off one VMI, unless KubeVirt would then act on a size that is half recorded.
kube::Reply<void> releaseHoldOf(kube::Client& client, const std::string& ns, const std::string& name,
                                const std::stop_token& stop);

/// Takes vmfit's hold off every VMI, and leaves anyone else's. Returns the outcome for each "NAMESPACE/NAME".
Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client);

}  // namespace vmfit::controller
