#pragma once

#include <span>
#include <vector>

#include "core/api/field.h"
#include "core/rules/finding.h"

namespace vmfit::rules {

/// `unit-typo` and `unknown-field`. They have no effect unless a size makes the workload too small to start.
std::vector<Finding> checkInputWarnings(const api::Meta& object, std::span<const api::InputWarning> warnings,
                                        bool tooSmallToStart = false);

}  // namespace vmfit::rules
