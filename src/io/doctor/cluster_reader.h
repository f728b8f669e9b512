#pragma once

#include <string>
#include <string_view>

#include "io/kube/client.h"
#include "query/doctor/cluster_info.h"

namespace vmfit::doctor {

/// Reads, and makes one dry run. Fails only if the API server does not answer at all.
Result<ClusterInfo> readCluster(kube::Client& client, const std::string& vmfitNamespace,
                                std::string_view ownVersion);

}  // namespace vmfit::doctor
