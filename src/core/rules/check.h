#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cluster/cluster_state.h"
#include "core/rules/finding.h"
#include "core/sizing/kata/guest.h"

// Checking has two passes, because quotas and nodes are shared. First all pods are booked in a ClusterState;
// then each workload is checked by itself, on any thread.
namespace vmfit::rules {

struct CheckedWorkload {
  std::vector<Finding> findings;
  std::vector<std::string> assumptions;  ///< Beyond those of the Environment.
  std::optional<sizing::VmSizing> vm;    ///< What was checked: one of these two.
  std::optional<sizing::KataSizing> kata;
};

/// For a workload that `isSizable`. Fails where sizes overflow, or a Kata class is wrongly annotated.
Result<CheckedWorkload> checkWorkload(const api::Workload& workload, const sizing::Environment& env,
                                      const cluster::ClusterState& cluster, Wording wording = Wording::Full);

/// Both passes for one workload, beside what the quotas' status says is in use, and on empty nodes. `before`
/// is the workload before an edit, whose pods are taken to be the ones that run where no launcher is known.
Result<CheckedWorkload> checkAlone(const api::Workload& workload, const sizing::Environment& env,
                                   const api::Workload* before = nullptr);

/// That placement was not checked, if there are no nodes.
std::vector<std::string> placementAssumptions(const sizing::Environment& env);

/// Only the rules about the memory lock limit, which need nothing of the cluster. Throws Overflow.
std::vector<Finding> checkLockLimit(const api::Workload& workload, const sizing::Environment& env);

/// Whether the workload, its template or its namespace lists the rule under `vmfit.io/ignore`.
bool isSilenced(std::string_view rule, const api::Workload& workload, const sizing::Environment& env);
bool isSilencedInNamespace(std::string_view rule, std::string_view ns, const sizing::Environment& env);

}  // namespace vmfit::rules
