#pragma once

#include <span>
#include <vector>

#include "core/api/field.h"
#include "core/rules/finding.h"

namespace vmfit::rules {

/// `unit-typo` and `unknown-field`.
std::vector<Finding> checkInputWarnings(const api::Meta& object, std::span<const api::InputWarning> warnings);

}  // namespace vmfit::rules
