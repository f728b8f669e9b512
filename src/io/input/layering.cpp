#include "io/input/layering.h"

#include <algorithm>
#include <set>

#include "core/api/by_ref.h"

namespace vmfit::cli {
namespace {

template <typename Workloads>
auto byFixedName(Workloads& workloads) {
  model::ByRef<decltype(&workloads.front())> named;
  for (auto& workload : workloads) {
    if (workload.hasFixedName()) named[workload.meta.ref] = &workload;
  }
  return named;
}

/// A cluster has one KubeVirt object, whatever its name.
void inheritRelease(model::Context& context, const model::KubeVirtConfig& old) {
  if (context.kubevirts().size() > 1) context.remove(old.meta.ref);
  if (!context.kubevirt()->observedVersion.empty()) return;
  model::KubeVirtConfig config = *context.kubevirt();
  config.observedVersion = old.observedVersion;
  context.add({std::move(config)});
}

}  // namespace

void inheritUse(model::Context& context, const model::Quota& old) {
  const auto* now = model::findNamed(context.in(old.meta.ref.ns).quotas, old.meta.ref.name);
  if (now == nullptr || now->used || !old.used) return;
  model::Quota quota = *now;
  quota.used = old.used;
  context.add({std::move(quota)});
}

void inheritStatus(model::Inventory& layer, const model::Inventory& beneath) {
  if (const auto* old = beneath.context.kubevirt()) inheritRelease(layer.context, *old);
  for (const model::Meta& replacement : std::exchange(layer.repeated, {})) {
    if (replacement.ref.kind != "ResourceQuota") continue;
    if (const auto* old =
            model::findNamed(beneath.context.in(replacement.ref.ns).quotas, replacement.ref.name))
      inheritUse(layer.context, *old);
  }
  const auto replacements = byFixedName(layer.workloads);
  for (const model::Workload& old : beneath.workloads) {
    const auto found = replacements.find(old.meta.ref);
    if (found != replacements.end() && !found->second->stopped)
      found->second->running =
          std::max(found->second->running, std::min(old.running, found->second->replicas));
  }
}

std::vector<const model::Workload*> layeredWorkloads(const model::Inventory& layer,
                                                     const model::Inventory* beneath) {
  std::vector<const model::Workload*> all;
  std::set<const model::Workload*> placed;
  if (beneath) {
    const auto replacements = byFixedName(layer.workloads);
    for (const model::Workload& old : beneath->workloads) {
      const auto found = replacements.find(old.meta.ref);
      if (found == replacements.end()) {
        all.push_back(&old);
      } else if (placed.insert(found->second).second) {
        all.push_back(found->second);
      }
    }
  }
  for (const model::Workload& workload : layer.workloads) {
    if (!placed.contains(&workload)) all.push_back(&workload);
  }
  return all;
}

}  // namespace vmfit::cli
