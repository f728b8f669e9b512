#pragma once

#include <span>
#include <vector>

#include "checks/finding.h"
#include "model/field.h"

namespace vmfit::checks {

/// `unit-typo` and `unknown-field`.
std::vector<Finding> checkSlips(const model::Meta& object, std::span<const model::Slip> slips);

}  // namespace vmfit::checks
