#include "query/fit/fit.h"

#include <set>

#include "core/rules/registry.h"
#include "query/fit/largest.h"
#include "query/fit/needs.h"

namespace vmfit::fit {
namespace {

/// Throws Overflow.
void answer(WorkloadFit& result, const Trial& trial, const FitOptions& options,
            std::vector<std::string>& assumptions) {
  result.present = sizeOf(trial.fresh(), trial.env());
  result.obstacle =
      trial.obstacleTo(trial.fresh(), Trial::OomRisk::Allowed, rules::Wording::Full, &assumptions);
  if (options.largest) result.largest = largestGuest(trial, options.step);
  if (options.count) result.count = mostReplicas(trial);
}

}  // namespace

Result<Fit> fit(const cluster::WorkloadSet& set, const FitOptions& options, const cluster::ForEach& forEach) {
  return checked([&] {
    const Neighbours neighbours(set, options.migrate, forEach);
    const auto subjects = cluster::distinct(set.selected);
    Fit result{.workloads = std::vector<WorkloadFit>(subjects.size())};
    std::vector<std::optional<Needs>> needs(subjects.size());
    forEach(subjects.size(), [&](std::size_t i) {
      WorkloadFit& each = result.workloads[i];
      each.workload = subjects[i];
      const auto done = checked([&] {
        const Trial trial(*subjects[i], set.env, neighbours, options.migrate);
        needs[i] = needsOf(trial.fresh(), set.env, options.migrate);
        std::vector<std::string> assumed;
        answer(each, trial, options, assumed);
        if (needs[i]) std::ranges::move(assumed, std::back_inserter(needs[i]->assumptions));
      });
      if (!done) each.obstacle = failureOf(*subjects[i], done.error());
    });

    NeedsTally tally;
    std::set<std::string> assumptions;
    bool anyVm = false;
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      anyVm |= subjects[i]->vm() != nullptr;
      if (!needs[i]) continue;
      tally.add(*subjects[i], *needs[i]);
      assumptions.insert(needs[i]->assumptions.begin(), needs[i]->assumptions.end());
    }
    if (anyVm && options.migrate && set.env.context->nodes().size() == 1)
      assumptions.emplace(rules::kSecondNodeAssumption);
    if (options.quota) result.quotas = tally.quotas(*set.env.context);
    result.settings = tally.settings();
    result.assumptions = anyVm ? set.env.assumptions : set.env.unseen;
    result.assumptions.insert(result.assumptions.end(), assumptions.begin(), assumptions.end());
    if (options.largest || options.count)
      std::ranges::move(rules::placementAssumptions(set.env), std::back_inserter(result.assumptions));
    return result;
  });
}

}  // namespace vmfit::fit
