#pragma once

#include <map>
#include <string>

#include "kube/client.h"

namespace vmfit::controller {

/// Takes vmfit's hold off every VMI, and leaves anyone else's. Returns the outcome for each "NAMESPACE/NAME".
Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client);

}  // namespace vmfit::controller
