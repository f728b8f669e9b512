#pragma once

#include <cstddef>
#include <map>
#include <tuple>
#include <vector>

#include "core/rules/finding.h"

namespace vmfit::check {

/// Findings in their order, in which many that have one quota as their cause become one with a count.
class QuotaGroups {
 public:
  void add(const rules::Finding& finding);
  bool empty() const { return findings_.empty(); }
  std::vector<rules::Finding> merged() &&;

 private:
  struct Group {
    std::vector<std::size_t> first;  ///< Where its first few stand in `findings_`. The rest are only counted.
    std::int64_t count = 0;
    api::ResourceList needed;  ///< What the quota must allow for all of them.
  };

  rules::Finding summaryOf(const Group& group) const;

  std::vector<rules::Finding> findings_;
  std::map<std::tuple<api::ObjectRef, rules::Phase, rules::Severity>, Group> groups_;
};

}  // namespace vmfit::check
