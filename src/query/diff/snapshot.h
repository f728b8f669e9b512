#pragma once

#include <string>
#include <vector>

#include "core/rules/check.h"
#include "query/diff/difference.h"

namespace vmfit::diff {

/// All that is compared of one workload on one side.
struct Snapshot {
  struct Figure {
    std::string name;
    Delta::Unit unit;
    std::int64_t value;
  };

  Standing standing;
  std::vector<Figure> values;
  std::vector<Figure> terms;             ///< They sum to the pod's `request`.
  std::vector<rules::Finding> findings;  ///< Errors and warnings that are not silenced.
  std::string obstacle;                  ///< To getting further than its outlook.
  std::string fix;
  std::vector<std::string> assumptions;
};

Result<Snapshot> snapshotOf(const api::Workload& workload, const sizing::Environment& env,
                            const cluster::ClusterState& cluster);

}  // namespace vmfit::diff
