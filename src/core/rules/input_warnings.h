#pragma once

#include <span>
#include <vector>

#include "core/api/field.h"
#include "core/rules/finding.h"

namespace vmfit::checks {

/// `unit-typo` and `unknown-field`.
std::vector<Finding> checkSlips(const model::Meta& object, std::span<const model::Slip> slips);

}  // namespace vmfit::checks
