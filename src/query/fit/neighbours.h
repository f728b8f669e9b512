#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/cluster/workload_set.h"
#include "core/rules/finding.h"
#include "core/rules/quota_book.h"

namespace vmfit::fit {

/// Room under one key of a quota that a VM needs now and then, for one of its helper pods.
struct Reserve {
  const api::Quota* quota = nullptr;
  std::string key;
  Quantity amount;
  const api::Workload* owner = nullptr;
  rules::Phase phase = rules::Phase::Migration;
};

/// The quotas with all that should run charged to them, and each workload's share of that.
class Neighbours {
 public:
  /// What all but one workload take.
  struct Others {
    rules::QuotaBook book;
    std::vector<Reserve>
        reserves;  ///< For each key, the largest for which there is room without that workload.
  };

  /// Throws Overflow.
  Neighbours(const cluster::WorkloadSet& set, bool migrate, const cluster::ForEach& forEach);

  Others without(const api::Workload& workload) const;

 private:
  const sizing::Environment* env_;
  rules::QuotaBook book_;
  std::map<const api::Workload*, rules::Charges> shares_;
  std::map<std::pair<const api::Quota*, std::string>, std::multimap<Quantity, Reserve, std::greater<>>>
      reserves_;
};

}  // namespace vmfit::fit
