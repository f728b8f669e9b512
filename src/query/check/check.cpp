#include "query/check/check.h"

#include <algorithm>

#include "core/rules/input_rules.h"
#include "core/rules/overhead_rules.h"
#include "core/rules/registry.h"

namespace vmfit::check {

using rules::Finding;

Check::Check(const cluster::WorkloadSet& set, CheckReport& report, std::set<std::string_view> ignored,
             const cluster::ForEach& forEach, const cluster::ClusterState::OnOverflow& onOverflow)
    : env_(set.env),
      report_(report),
      ignored_(std::move(ignored)),
      replicas_(cluster::replicasOf(set.sizable, set.env)),
      cluster_(set.env) {
  cluster_.book(replicas_, forEach, onOverflow);
  cluster_.schedule(set.sizable, replicas_, forEach);
  const bool anyVm = std::ranges::any_of(set.selected, &api::Workload::vm);
  totals.assumptions.add(anyVm ? env_.assumptions : env_.unseen);
  if (!set.selected.empty()) totals.assumptions.add(rules::placementAssumptions(env_));
}

Result<rules::CheckedWorkload> Check::evaluate(const api::Workload& workload) const {
  auto checked = rules::checkWorkload(workload, env_, cluster_);
  if (!checked || !checked->vm) return checked;
  if (auto finding = rules::checkRunningPod(workload, *checked->vm, env_))
    checked->findings.push_back(std::move(*finding));
  return checked;
}

std::string Check::add(const api::Inventory::ContextWarnings& context) {
  return addFindings(context.meta, rules::checkInputWarnings(context.meta, context.warnings),
                     [&](std::string_view rule) { return rules::silences(context.meta.annotations, rule); });
}

std::string Check::add(const api::Workload& workload, rules::CheckedWorkload checked) {
  ++totals.checked;
  totals.assumptions.add(checked.assumptions);
  if (checked.vm && std::ranges::any_of(checked.findings, rules::isOverQuota)) overQuota_.insert(&workload);
  return addFindings(workload.meta, std::move(checked.findings),
                     [&](std::string_view rule) { return rules::isSilenced(rule, workload, env_); });
}

std::string Check::addFindings(const api::Meta& object, std::vector<Finding> findings,
                               const std::function<bool(std::string_view)>& isSilenced) {
  totals.silenced += static_cast<std::int64_t>(std::erase_if(
      findings, [&](const Finding& each) { return ignored_.contains(each.rule) || isSilenced(each.rule); }));
  std::erase_if(findings, [&](const Finding& each) {
    return each.sameForNamespace && !saidOfNamespace_.insert(object.ref.ns + each.message).second;
  });
  for (const Finding& finding : findings) ++totals.of(finding.severity);
  return report_.add(object, findings);
}

bool Check::mayHaveBookedTwice() const {
  return std::ranges::any_of(replicas_, [&](const cluster::Replicas& each) {
    return each.state == cluster::Replicas::State::Pending && overQuota_.contains(each.workload) &&
           std::ranges::any_of(env_.context->in(each.workload->meta.ref.ns).quotas,
                               [](const api::Quota& quota) { return quota.used.has_value(); });
  });
}

}  // namespace vmfit::check
