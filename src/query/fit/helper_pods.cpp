#include "query/fit/helper_pods.h"

#include <algorithm>

#include "core/sizing/kubevirt/helpers.h"
#include "core/sizing/pod_admission.h"

namespace vmfit::whatif {

bool needsRoomToMigrate(const sizing::VmSizing& vm, const sizing::Environment& env, bool asked) {
  return sizing::migrationObstacle(vm.vmi, env).empty() &&
         (asked || vm.vmi.migratesOnEviction.value_or(env.kubevirt->migratesOnEviction));
}

std::vector<Visitor> visitorsOf(const model::Workload& workload, const sizing::VmSizing& vm,
                                const sizing::Environment& env, bool migrate) {
  const std::string& ns = workload.meta.ref.ns;
  std::vector<Visitor> visitors;
  if (needsRoomToMigrate(vm, env, migrate)) visitors.push_back({sizing::migrationTargetOf(vm, ns, env)});
  const auto addHelper = [&](model::PodSpec pod, checks::Phase phase, bool expected) {
    sizing::admitPod(pod, {}, ns, env);
    visitors.push_back({std::move(pod), phase, expected});
  };
  addHelper(sizing::attachmentPod(env), checks::Phase::Hotplug,
            std::ranges::any_of(vm.vmi.volumes, &model::Volume::hotpluggable));
  if (workload.vm()->imports != model::Vm::Imports::None)
    addHelper(sizing::importerPod(env), checks::Phase::Import, true);
  return visitors;
}

}  // namespace vmfit::whatif
