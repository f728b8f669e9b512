#pragma once

#include <span>
#include <vector>

#include "core/api/inventory.h"
#include "core/rules/finding.h"

namespace vmfit::diff {

/// The errors and warnings about quotas, policies and other context objects that only `after` has. A misspelt
/// key can switch a quota off without changing any workload.
std::vector<rules::Finding> newContextFindings(std::span<const api::Inventory::ContextWarnings> before,
                                               std::span<const api::Inventory::ContextWarnings> after);

}  // namespace vmfit::diff
