#include "core/cluster/quotas.h"

#include "core/cluster/external_quota.h"
#include "core/sizing/kubernetes/quota.h"

namespace vmfit::cluster {

api::ResourceList AppliedQuota::chargeOf(const api::PodSpec& pod, const api::Context& context) const {
  if (!isApplicationAware()) return sizing::quotaCharge(quota, pod);
  return cluster::chargeOf({quota, context.aaq() ? context.aaq()->launchers : external->launchers},
                           {pod, pod.guest});
}

std::vector<AppliedQuota> quotasOf(std::string_view ns, const api::Context& context) {
  const api::NamespaceContext& own = context.in(ns);
  std::vector<AppliedQuota> quotas;
  quotas.reserve(own.quotas.size());
  for (const api::Quota& quota : own.quotas) quotas.push_back({quota});
  for (const auto& [meta, external] : own.externalQuotas) quotas.push_back({external.quota, &external});
  for (const auto& [meta, external] : context.in("").externalQuotas) {
    // Without the Namespace object, a selector such as `team notin (a)` proves nothing.
    if (external.namespaces.contains(std::string(ns)) ||
        (own.object && external.selects(context.namespaceLabels(ns), own.object->shortAnnotations)))
      quotas.push_back({external.quota, &external});
  }
  return quotas;
}

bool hasQuota(std::string_view ns, const api::Context& context) {
  return !context.in(ns).quotas.empty() || !quotasOf(ns, context).empty();
}

std::string describe(const api::Quota& quota) {
  return fmt::format("the {} {}", quota.meta.ref.kind, quota.meta.ref.name);
}

}  // namespace vmfit::cluster
