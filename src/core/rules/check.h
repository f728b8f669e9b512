#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/rules/finding.h"
#include "core/rules/quota_book.h"
#include "core/sizing/kata/guest.h"
#include "core/sizing/kubevirt/vm_sizing.h"

// Checking has two passes, because a quota is shared. First every claim is priced with `chargesOf` and
// booked in order; then each workload is checked by itself. Pricing and checking may run on many threads.
namespace vmfit::rules {

/// Both give nothing for a workload that gets no pod.
std::optional<api::PodSpec> podOf(const api::Workload& workload, const sizing::Environment& env);
Charges chargesOf(const api::Workload& workload, const sizing::Environment& env);

struct CheckedWorkload {
  std::vector<Finding> findings;
  std::vector<std::string> assumptions;  ///< Beyond those of the Environment.
  std::optional<sizing::VmSizing> vm;    ///< What was checked: one of these two.
  std::optional<sizing::KataSizing> kata;
};

/// For a workload that `isSizable`. Fails where sizes overflow, or a Kata class is wrongly annotated.
Result<CheckedWorkload> checkWorkload(const api::Workload& workload, const sizing::Environment& env,
                                      const QuotaBook& quotas);

/// Both passes for one workload, beside what the quotas' status says is in use. `before` is the
/// workload before an edit, whose pods are taken to be the ones that run where no launcher is known.
Result<CheckedWorkload> checkAlone(const api::Workload& workload, const sizing::Environment& env,
                                   const api::Workload* before = nullptr);

/// Whether the workload, its template or its namespace lists the rule under `vmfit.io/ignore`.
bool isSilenced(Rule rule, const api::Workload& workload, const sizing::Environment& env);
bool isSilencedInNamespace(Rule rule, std::string_view ns, const sizing::Environment& env);

}  // namespace vmfit::rules
