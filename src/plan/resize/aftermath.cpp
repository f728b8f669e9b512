#include "plan/resize/aftermath.h"

#include <algorithm>
#include <array>

#include "checks/check.h"

namespace vmfit::plan {
namespace {

using checks::Finding;
using checks::Rule;
using Findings = std::vector<Finding>;

/// Errors and warnings, once `resized` has taken the place of `present` in the quotas. Other workloads count
/// only through a quota's status.
Findings findingsOn(const model::Workload& resized, const model::Workload& present,
                    const sizing::Environment& env) {
  checks::QuotaBook quotas;
  for (checks::Claim claim : checks::claimsOf(std::array{&resized}, env)) {
    if (claim.stage == checks::Claim::Stage::Running) {
      for (const auto& [quota, charge] : checks::chargesOf(present, env)) quotas.refund(*quota, charge);
      claim.stage = checks::Claim::Stage::Wanted;
    }
    quotas.charge(claim, checks::chargesOf(resized, env));
  }
  auto verdict = checks::checkWorkload(resized, env, quotas);
  if (!verdict) return {};
  std::erase_if(verdict->findings, [&](const Finding& each) {
    return each.severity == checks::Severity::Note || checks::isSilenced(each.rule, resized, env);
  });
  return std::move(verdict->findings);
}

void warnOfTemplate(Forecast& forecast, const model::Resources& written, const Findings& after) {
  const Bytes guest = forecast.to.guest;
  const auto request = written.requests.get(model::kMemory);
  const auto limit = written.limits.get(model::kMemory);
  if (limit && limit->bytes() < guest) {
    // Without a request KubeVirt counts no page tables, so the limit has to hold them.
    const auto tooLow =
        request ? after.end() : std::ranges::find(after, Rule::OverheadTooLow, &Finding::rule);
    const std::string remedy =
        tooLow != after.end()
            ? tooLow->fix
            : fmt::format("raise it{} to {}", request == limit ? " and requests.memory" : "", guest);
    forecast.warnings.push_back(fmt::format(
        "The VM's resources.limits.memory stays at {}, so the guest would be larger than its next pod. Just "
        "before the next start, {}.",
        limit->bytes(), remedy));
  }
  if (request && request != limit && request->bytes() < guest) {
    forecast.warnings.push_back(
        fmt::format("The VM's resources.requests.memory stays at {}, so its next pod would reserve only that "
                    "for a guest of {}.",
                    request->bytes(), guest));
  }
}

void warnOfLoss(Forecast& forecast, const Findings& before, const Findings& after) {
  const auto leavesNoRoom = [](const Finding& each) {
    return each.phase == checks::Phase::Migration ||
           (each.phase == checks::Phase::Start && each.rule == Rule::NodeTooSmall);
  };
  const auto lost = std::ranges::find_if(after, leavesNoRoom);
  if (lost == after.end() || std::ranges::any_of(before, leavesNoRoom)) return;
  forecast.warnings.push_back(fmt::format("At that size it would no longer {}: {}.",
                                          lost->phase == checks::Phase::Start ? "start" : "migrate",
                                          lost->message));
}

}  // namespace

void warnOfAftermath(Forecast& forecast, const model::Workload& workload, const model::Vm& edited,
                     const sizing::Environment& env) {
  model::Workload resized = workload;
  resized.body = edited;
  const Findings before = findingsOn(workload, workload, env);
  const Findings after = findingsOn(resized, workload, env);
  for (const Finding& finding : before) {
    if (forecast.route == Forecast::Route::Migration && finding.rule == Rule::MemlockTooLow)
      forecast.warnings.push_back(finding.message + ".");
  }
  if (edited.spec.memory.guest != workload.vm()->spec.memory.guest)
    warnOfTemplate(forecast, edited.spec.resources, after);
  warnOfLoss(forecast, before, after);
}

}  // namespace vmfit::plan
