#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/pod.h"
#include "core/api/quota.h"

namespace vmfit::sizing {

/// These take a pod that has all its defaults and its overhead.
bool inScope(const api::Quota& quota, const api::PodSpec& pod);

/// What one pod adds under a key such as `limits.memory` or `pods`, given its `podTotals`. Nothing for a
/// key that does not count it.
std::optional<Quantity> quotaCharge(std::string_view key, const api::Resources& totals);
/// What the pod adds under each of this quota's keys, whatever its scopes.
api::ResourceList quotaCharge(const api::Quota& quota, const api::PodSpec& pod);

/// A CPU or memory key of a quota, and the containers that are refused for not stating that value.
struct MissingForQuota {
  std::string key;
  std::vector<std::string> containers;  ///< In name order.
};

std::vector<MissingForQuota> missingForQuota(const api::Quota& quota, const api::PodSpec& pod);

}  // namespace vmfit::sizing
