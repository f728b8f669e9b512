#pragma once

#include <set>
#include <span>
#include <string>

#include "core/api/inventory.h"
#include "core/cluster/workload_set.h"
#include "core/rules/check.h"
#include "query/check/output.h"

namespace vmfit::check {

/// One run of `check`. It passes findings on to the report, less those that are silenced, and counts them.
class Check {
 public:
  /// Books the pods of all workloads. All arguments but `ignored` must outlive this.
  Check(const cluster::WorkloadSet& set, CheckReport& report, std::set<std::string_view> ignored,
        const cluster::ForEach& forEach, const cluster::ClusterState::OnOverflow& onOverflow);

  /// For any number of threads at once.
  Result<rules::CheckedWorkload> evaluate(const api::Workload& workload) const;

  // Each returns the next piece of the report.
  std::string add(const api::Inventory::ContextWarnings& context);
  std::string add(const api::Workload& workload, rules::CheckedWorkload checked);

  /// Whether a quota's status may count a VM already that was refused on top of it.
  bool mayHaveBookedTwice() const;

  CheckTotals totals;

 private:
  std::string addFindings(const api::Meta& object, std::vector<rules::Finding> findings,
                          const std::function<bool(std::string_view)>& isSilenced);

  const sizing::Environment& env_;
  CheckReport& report_;
  const std::set<std::string_view> ignored_;
  const std::vector<cluster::Replicas> replicas_;
  cluster::ClusterState cluster_;
  std::set<const api::Workload*> overQuota_;
  std::set<std::string> saidOfNamespace_;
};

}  // namespace vmfit::check
