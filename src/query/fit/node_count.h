#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/cluster/workload_set.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

namespace vmfit::fit {

/// How many nodes like one given node hold all the workloads.
struct NodeCount {
  struct LeftOut {
    api::ObjectRef ref;
    std::string reason;
  };

  std::int64_t pods = 0;
  std::int64_t spare = 0;
  std::int64_t needed = 0;  ///< This and the next include the spares.
  std::int64_t lowerBound = 0;
  std::string limitedBy;         ///< The resource of which the pods take the largest share.
  double fill = 0;               ///< That share, of the nodes that are not spare.
  std::vector<LeftOut> leftOut;  ///< No number of such nodes would run them.
  std::vector<std::string> assumptions;
};

Result<NodeCount> countNodes(const cluster::WorkloadSet& set, const api::Node& node, std::int64_t spare,
                             const cluster::ForEach& forEach = cluster::oneByOne);

std::string nodeCountText(const NodeCount& count, const render::Terminal& terminal);
std::string nodeCountData(const NodeCount& count, render::ListWriter::Format format);

}  // namespace vmfit::fit
