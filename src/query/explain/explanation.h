#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/workload.h"
#include "core/sizing/drift.h"
#include "core/sizing/kata/kata.h"
#include "core/sizing/kubevirt/vm_sizing.h"

namespace vmfit::report {

/// All that `explain` says of one workload, in whichever format. It holds a VM or a Kata pod.
struct Explanation {
  struct RunningPod {
    std::string name;
    std::vector<sizing::Drift> drift;
  };

  const model::Workload* workload = nullptr;
  std::optional<sizing::VmSizing> vm;
  std::optional<sizing::KataSizing> kata;

  std::string release;
  model::Resources totals;  ///< Of the pod, as the scheduler and quotas count it.
  std::optional<model::PodSpec> migrationTarget;
  std::string migrationObstacle;
  std::string hotplugObstacle;
  std::optional<model::PodSpec> attachmentPod;
  std::optional<model::PodSpec> importerPod;
  std::vector<RunningPod> runningPods;
  std::vector<std::string> assumptions;

  bool refused() const { return vm && vm->refused(); }
  bool drifts() const;
  const model::PodSpec& pod() const { return vm ? vm->pod : kata->pod; }
};

/// For a workload that `isSizable`.
Result<Explanation> explain(const model::Workload& workload, const sizing::Environment& env);

}  // namespace vmfit::report
