#pragma once

#include <string>
#include <vector>

#include "core/cluster/workload_set.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

namespace vmfit::fit {

/// The scheduler's verdict on each node, for each workload alone beside the pods that run.
struct Placements {
  struct Item {
    api::ObjectRef ref;
    std::vector<std::string> reasons;  ///< For each node; empty where it is feasible.

    bool fits() const;
  };

  std::vector<std::string> nodes;
  std::vector<Item> items;
  std::vector<std::string> assumptions;
};

/// With `migrate`, for the target of a migration.
Result<Placements> judgeNodes(const cluster::WorkloadSet& set, bool migrate,
                              const cluster::ForEach& forEach = cluster::oneByOne);

std::string placementText(const Placements& placements, const render::Terminal& terminal);
std::string placementData(const Placements& placements, render::ListWriter::Format format);

}  // namespace vmfit::fit
