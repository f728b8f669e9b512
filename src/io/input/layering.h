#pragma once

#include <vector>

#include "core/api/inventory.h"

// Files laid over other input, as `kubectl apply` would lay them over a cluster.
namespace vmfit::input {

/// Gives the quota of the same name, if there is one and it has no status, the use that `old` states.
void inheritUse(api::Context& context, const api::Quota& old);

/// For an inventory that was read into a copy of `beneath`'s context. A manifest has no status, so each
/// object keeps that of the one it replaces: the release, what a quota counts, and what runs.
void inheritStatus(api::Inventory& layer, const api::Inventory& beneath);

/// The workloads of both, with each replacement in the place of what it replaces.
std::vector<const api::Workload*> layeredWorkloads(const api::Inventory& layer,
                                                   const api::Inventory* beneath);

}  // namespace vmfit::input
