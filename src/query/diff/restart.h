#pragma once

#include "core/cluster/workload_set.h"
#include "core/rules/quota_book.h"

namespace vmfit::whatif {

struct Books {
  checks::QuotaBook before;
  checks::QuotaBook after;
};

/// The quotas of two worlds once every pod that runs has been made anew. A quota's status counts the pods
/// as they are, and a running VM meets a change only at its next start. Throws Overflow.
Books bookRestarts(const World& before, const World& after, const ForEach& forEach);

}  // namespace vmfit::whatif
