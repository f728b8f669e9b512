#pragma once

#include <span>
#include <vector>

#include "checks/finding.h"
#include "model/inventory.h"

namespace vmfit::whatif {

/// The errors and warnings about quotas, policies and other context objects that only `after` has. A misspelt
/// key can switch a quota off without changing any workload.
std::vector<checks::Finding> newContextFindings(std::span<const model::Inventory::ContextSlips> before,
                                                std::span<const model::Inventory::ContextSlips> after);

}  // namespace vmfit::whatif
