#pragma once

#include <vector>

#include "core/rules/finding.h"
#include "core/sizing/kubevirt/vm_sizing.h"

namespace vmfit::rules {

/// What is wrong with the pod that a VM runs in now, where the input has it. The other rules are about its
/// next.
std::vector<Finding> checkRunningPod(const api::Workload& workload, const sizing::VmSizing& sized,
                                     const sizing::Environment& env);

}  // namespace vmfit::rules
