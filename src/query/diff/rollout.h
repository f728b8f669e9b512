#pragma once

#include "core/sizing/environment.h"
#include "query/diff/difference.h"

namespace vmfit::diff {

/// How a workload that runs would get a change of its sizes. Throws Overflow.
Change::Applies rolloutOf(const Change& change, const api::Workload& before, const api::Workload& after,
                          const sizing::Environment& env);

}  // namespace vmfit::diff
