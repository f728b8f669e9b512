#pragma once

#include <string_view>
#include <vector>

#include "core/rules/finding.h"
#include "core/sizing/kubevirt/vm_sizing.h"

namespace vmfit::fit {

/// A pod that a VM needs for a while, beside its launcher or, for an import, before it.
struct HelperPod {
  api::PodSpec pod;
  rules::Phase phase = rules::Phase::Migration;
  bool expected = true;  ///< Any VM may be given a volume, but only some say that they will.
};

/// Whether room must be kept for a second pod: the VM can migrate, and is asked to or must to be evicted.
bool needsRoomToMigrate(const sizing::VmSizing& vm, const sizing::Environment& env, bool asked);

/// For a VM that is not refused. Throws Overflow.
std::vector<HelperPod> helperPodsOf(const api::Workload& workload, const sizing::VmSizing& vm,
                                    const sizing::Environment& env, bool migrate);

}  // namespace vmfit::fit
