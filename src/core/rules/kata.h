#pragma once

#include <vector>

#include "core/rules/finding.h"
#include "core/sizing/kata/kata.h"

namespace vmfit::rules {

/// `kata-guest-exceeds-cgroup`, `kata-guest-too-small`, and `pod-refused` for a sandbox that Kata would not
/// start. `workload` is the pod or its owner. Throws Overflow.
std::vector<Finding> checkKata(const api::Meta& workload, const sizing::KataSizing& sized,
                               const sizing::KataContext& context, const sizing::KataOptions& options);

}  // namespace vmfit::rules
