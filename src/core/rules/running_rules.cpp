#include "core/rules/running_rules.h"

#include "core/sizing/missing_overhead.h"

namespace vmfit::rules {

std::vector<Finding> checkRunningPod(const api::Workload& workload, const sizing::VmSizing& sized,
                                     const sizing::Environment& env) {
  if (sized.refused()) return {};
  const api::Meta& vm = workload.meta;
  const auto [first, last] = env.context->in(vm.ref.ns).launchers.equal_range(vm.ref.name);
  for (auto each = first; each != last; ++each) {
    const api::LauncherPod& pod = each->second;
    const Bytes missing = checked([&] { return sizing::missingOverhead(pod, sized, env); }).value_or(Bytes());
    if (missing.isZero()) continue;
    return {{Rule::OverheadMissing, Severity::Warning, Phase::Start, vm.ref, vm.source,
             fmt::format(
                 "its pod {} runs without {} of the overhead that its policies and annotations ask for, as "
                 "happens when a VM starts or migrates while vmfit's webhook is away",
                 pod.meta.ref.name, missing),
             sizing::missingOverheadFix(*env.vmfit)}};
  }
  return {};
}

}  // namespace vmfit::rules
