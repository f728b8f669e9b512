#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/sizing/kubevirt/vm_sizing.h"

// The overhead that a running VM lacks because its VMI or its pod was made while the webhook was away.
// These throw Overflow.
namespace vmfit::sizing {

struct DueOverhead {
  Bytes added;    ///< What vmfit has to add to the pod, since the VMI's spec does not hold it.
  Bytes request;  ///< Of `compute`, with that.
};

/// For a VMI that exists. Nothing if its spec holds all that it is due.
std::optional<DueOverhead> dueOverhead(api::VmiSpec vmi, std::string_view ns, const Environment& env);

Bytes missingOverhead(const api::PodSpec& pod, const api::Labels& annotations, const DueOverhead& due);

/// Where the VMI is not at hand, and the pod's own age stands for the VMI's.
Bytes missingOverhead(const api::LauncherPod& pod, const VmSizing& vm, const Environment& env);

std::string missingOverheadFix(const api::Installation& vmfit);

}  // namespace vmfit::sizing
