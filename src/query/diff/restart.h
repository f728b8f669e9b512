#pragma once

#include "core/cluster/workload_set.h"
#include "core/rules/quota_book.h"

namespace vmfit::diff {

struct Books {
  rules::QuotaBook before;
  rules::QuotaBook after;
};

/// The quotas of two worlds once every pod that runs has been made anew. A quota's status counts the pods
/// as they are, and a running VM meets a change only at its next start. Throws Overflow.
Books bookRestarts(const cluster::WorkloadSet& before, const cluster::WorkloadSet& after,
                   const cluster::ForEach& forEach);

}  // namespace vmfit::diff
