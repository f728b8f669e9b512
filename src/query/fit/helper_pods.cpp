#include "query/fit/helper_pods.h"

#include <algorithm>

#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/pod_admission.h"

namespace vmfit::fit {

bool needsRoomToMigrate(const sizing::VmSizing& vm, const sizing::Environment& env, bool asked) {
  return sizing::migrationObstacle(vm.vmi, env).empty() &&
         (asked || vm.vmi.migratesOnEviction.value_or(env.kubevirt->migratesOnEviction));
}

std::vector<HelperPod> helperPodsOf(const api::Workload& workload, const sizing::VmSizing& vm,
                                    const sizing::Environment& env, bool migrate) {
  const std::string& ns = workload.meta.ref.ns;
  std::vector<HelperPod> helperPods;
  if (needsRoomToMigrate(vm, env, migrate)) helperPods.push_back({sizing::migrationTargetOf(vm, ns, env)});
  const auto addHelper = [&](api::PodSpec pod, rules::Phase phase, bool expected) {
    sizing::admitPod(pod, {}, ns, env);
    helperPods.push_back({std::move(pod), phase, expected});
  };
  addHelper(sizing::attachmentPod(env), rules::Phase::Hotplug,
            std::ranges::any_of(vm.vmi.volumes, &api::Volume::hotpluggable));
  if (workload.vm()->imports != api::Vm::Imports::None)
    addHelper(sizing::importerPod(env), rules::Phase::Import, true);
  return helperPods;
}

}  // namespace vmfit::fit
