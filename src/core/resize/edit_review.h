#pragma once

#include <string>
#include <vector>

#include "core/api/workload.h"
#include "core/rules/finding.h"
#include "core/sizing/environment.h"

namespace vmfit::resize {

/// What `vmfit resize` would refuse, for a resize that is made by editing the VM. A memory limit that is left
/// below the guest becomes an error among the new VM's `findings`; the rest is returned as warnings. Throws
/// Overflow.
std::vector<std::string> reviewResize(const api::Workload& old, const api::Workload& now,
                                      std::vector<rules::Finding>& findings, const sizing::Environment& env);

}  // namespace vmfit::resize
