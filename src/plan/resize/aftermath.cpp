#include "plan/resize/aftermath.h"

#include <algorithm>

#include "checks/check.h"

namespace vmfit::plan {
namespace {

using checks::Finding;
using checks::Rule;
using Findings = std::vector<Finding>;

Findings findingsOn(const model::Workload& workload, const sizing::Environment& env) {
  auto verdict = checks::checkAlone(workload, env);
  return verdict ? std::move(verdict->findings) : Findings();
}

void warnOfTemplate(Forecast& forecast, const model::Resources& written, const Findings& after) {
  const Bytes guest = forecast.to.guest;
  if (const auto limit = written.limits.get(model::kMemory); limit && limit->bytes() < guest) {
    const auto tooLow = std::ranges::find(after, Rule::OverheadTooLow, &Finding::rule);
    forecast.warnings.push_back(fmt::format(
        "The VM's resources.limits.memory stays at {}, so the guest would be larger than its next pod. Just "
        "before the next start, {}.",
        limit->bytes(), tooLow != after.end() ? tooLow->fix : fmt::format("raise it to {}", guest)));
  }
  if (const auto request = written.requests.get(model::kMemory); request && request->bytes() < guest) {
    forecast.warnings.push_back(
        fmt::format("The VM's resources.requests.memory stays at {}, so its next pod would reserve only that "
                    "for a guest of {}.",
                    request->bytes(), guest));
  }
}

void warnOfLostMigration(Forecast& forecast, const Findings& before, const Findings& after) {
  const auto blocksMigration = [](const Finding& each) {
    return each.phase == checks::Phase::Migration && each.severity != checks::Severity::Note;
  };
  const auto lost = std::ranges::find_if(after, blocksMigration);
  if (lost != after.end() && std::ranges::none_of(before, blocksMigration))
    forecast.warnings.push_back(fmt::format("At that size it would no longer migrate: {}.", lost->message));
}

}  // namespace

void warnOfAftermath(Forecast& forecast, const model::Workload& workload, const model::Vm& edited,
                     const sizing::Environment& env) {
  model::Workload resized = workload;
  resized.body = edited;
  const Findings before = findingsOn(workload, env);
  const Findings after = findingsOn(resized, env);
  for (const Finding& finding : before) {
    if (forecast.route == Forecast::Route::Migration && finding.rule == Rule::MemlockTooLow)
      forecast.warnings.push_back(finding.message + ".");
  }
  if (edited.spec.memory.guest != workload.vm()->spec.memory.guest)
    warnOfTemplate(forecast, edited.spec.resources, after);
  warnOfLostMigration(forecast, before, after);
}

}  // namespace vmfit::plan
