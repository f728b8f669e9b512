#pragma once

#include <string>

#include "io/kube/client.h"
#include "query/doctor/observations.h"

namespace vmfit::cli {

/// Reads, and makes one dry run. Fails only if the API server does not answer at all.
Result<doctor::Observations> observeCluster(kube::Client& client, const std::string& vmfitNamespace);

}  // namespace vmfit::cli
