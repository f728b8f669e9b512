#pragma once

#include <span>
#include <vector>

#include "core/api/inventory.h"
#include "core/rules/finding.h"

namespace vmfit::whatif {

/// The errors and warnings about quotas, policies and other context objects that only `after` has. A misspelt
/// key can switch a quota off without changing any workload.
std::vector<checks::Finding> newContextFindings(std::span<const model::Inventory::ContextSlips> before,
                                                std::span<const model::Inventory::ContextSlips> after);

}  // namespace vmfit::whatif
