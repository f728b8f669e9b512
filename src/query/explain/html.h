#pragma once

#include <span>
#include <string>

#include "query/explain/summary.h"
#include "query/render/assumptions.h"
#include "query/render/html/page.h"
#include "query/render/unreadable.h"

namespace vmfit::explain {

/// Guest, overhead and helper containers against the pod's limit. None for a VM that is refused or remote.
std::vector<render::html::Bar> memoryBars(const Explanation& explanation);

void addUnreadable(render::html::Page& page, std::span<const render::Unreadable> unreadable);

class ExplainPage {
 public:
  explicit ExplainPage(std::string_view toolVersion);

  /// A workload beside its owner is not `inTotal`: they are the same pods.
  void add(const Explanation& explanation, bool inTotal);
  std::string finish(std::span<const render::Unreadable> unreadable);

 private:
  render::html::Page page_;
  FleetTotals totals_;
  render::Assumptions assumptions_;
  std::int64_t refused_ = 0;
};

}  // namespace vmfit::explain
