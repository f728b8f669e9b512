#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/cluster/workload_set.h"
#include "core/rules/finding.h"
#include "core/rules/quota_book.h"

namespace vmfit::whatif {

/// Room under one key of a quota that a VM needs now and then, for one of its visitors.
struct Reserve {
  const model::Quota* quota = nullptr;
  std::string key;
  Quantity amount;
  const model::Workload* owner = nullptr;
  checks::Phase phase = checks::Phase::Migration;
};

/// The quotas with all that should run charged to them, and each workload's share of that.
class Crowd {
 public:
  /// What all but one workload take.
  struct Others {
    checks::QuotaBook book;
    std::vector<Reserve>
        reserves;  ///< For each key, the largest for which there is room without that workload.
  };

  /// Throws Overflow.
  Crowd(const World& world, bool migrate, const ForEach& forEach);

  Others without(const model::Workload& workload) const;

 private:
  const sizing::Environment* env_;
  checks::QuotaBook book_;
  std::map<const model::Workload*, checks::Charges> shares_;
  std::map<std::pair<const model::Quota*, std::string>, std::multimap<Quantity, Reserve, std::greater<>>>
      reserves_;
};

}  // namespace vmfit::whatif
