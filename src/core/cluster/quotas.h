#pragma once

#include <string_view>
#include <vector>

#include "core/api/context.h"

namespace vmfit::cluster {

/// A ResourceQuota, a ClusterResourceQuota or one of AAQ's.
struct AppliedQuota {
  const api::Quota& quota;
  const api::ExternalQuota* external = nullptr;

  bool isApplicationAware() const { return external != nullptr && external->isApplicationAware(); }
  /// For a pod that is in its scope. Throws Overflow.
  api::ResourceList chargeOf(const api::PodSpec& pod, const api::Context& context) const;
};

/// All that limit a namespace.
std::vector<AppliedQuota> quotasOf(std::string_view ns, const api::Context& context);
bool hasQuota(std::string_view ns, const api::Context& context);

/// "the ResourceQuota budget".
std::string describe(const api::Quota& quota);

}  // namespace vmfit::cluster
