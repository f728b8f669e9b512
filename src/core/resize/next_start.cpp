#include "core/resize/next_start.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/rules/check.h"
#include "core/rules/overhead_rules.h"
#include "core/rules/registry.h"

namespace vmfit::resize {
namespace {

using api::Workload;
using rules::Finding;
using rules::Phase;
using Findings = std::vector<Finding>;
using Neighbours = std::span<const Workload* const>;

using cluster::Replicas;

std::vector<Replicas> replicasWith(const Workload* workload, Neighbours neighbours,
                                   const sizing::Environment& env) {
  std::vector<const Workload*> all(neighbours.begin(), neighbours.end());
  if (workload) all.push_back(workload);
  return cluster::replicasOf(all, env);
}

/// Errors and warnings, once `resized` has taken the place of `present` in the quotas.
Findings findingsOn(const Workload& resized, const Workload& present, Neighbours neighbours,
                    const sizing::Environment& env) {
  cluster::ClusterState cluster(env);
  std::vector<Replicas> replicas = replicasWith(&resized, neighbours, env);
  for (Replicas& each : replicas) {
    if (each.workload != &resized) continue;
    cluster.release(std::array{Replicas{&present, each.state, each.count, each.runningPod}}, env);
    markPending(each);
  }
  std::ranges::stable_sort(replicas, {}, &Replicas::state);
  cluster.book(replicas);
  auto result = rules::checkWorkload(resized, env, cluster);
  if (!result) return {};
  std::erase_if(result->findings, [&](const Finding& each) {
    const bool ignored = each.rule != rules::kVmRefused && rules::isSilenced(each.rule, resized, env);
    return each.severity == rules::Severity::Note || ignored;
  });
  return std::move(result->findings);
}

/// For a limit that is not the template's own, such as a LimitRange's default.
std::optional<Obstacle> objectToLimit(const Workload& present, const Workload& resized,
                                      const sizing::Environment& env) {
  const auto was = sizeWithoutVmfit(*present.vm(), present.meta.ref.ns, env);
  const auto is = sizeWithoutVmfit(*resized.vm(), resized.meta.ref.ns, env);
  if (!was || !is) return std::nullopt;
  const auto tooLow = [&](std::string_view resource, const std::string& what) {
    return Obstacle{
        Reason::LimitTooLow,
        fmt::format("its next pod's {0} limit of {1} would be too low for {2}; raise the LimitRange's "
                    "default, or give the VM a resources.limits.{0} of its own",
                    resource, api::describeAmount(resource, is->compute().limits.getOrZero(resource)), what)};
  };
  const auto isThrottled = [](const sizing::VmSizing& sized) {
    const auto limit = sized.compute().limits.get(api::kCpu);
    return limit && *limit < Quantity::of(sized.vmi.cpu.vcpus());
  };
  if (rules::limitShortfall(*is) > rules::limitShortfall(*was))
    return tooLow(api::kMemory, fmt::format("a guest of {} and its overhead", is->guest));
  if (isThrottled(*is) && !isThrottled(*was)) return tooLow(api::kCpu, counted(is->vmi.cpu.vcpus(), "vCPU"));
  return std::nullopt;
}

std::optional<Obstacle> objectToStart(const Findings& before, const Findings& after) {
  const auto stopsStart = [](const Finding& each) {
    return each.phase == Phase::Start && each.severity == rules::Severity::Error;
  };
  for (const Finding& finding : after) {
    const auto isAlike = [&](const Finding& each) { return stopsStart(each) && each.rule == finding.rule; };
    if (stopsStart(finding) && std::ranges::none_of(before, isAlike))
      return Obstacle{Reason::WouldNotStart, fmt::format("it would not start at that size: {}; {}",
                                                         finding.message, finding.fix.text())};
  }
  return std::nullopt;
}

}  // namespace

cluster::ClusterState clusterAround(const Workload& workload, bool runs, Neighbours neighbours,
                                    const sizing::Environment& env) {
  Workload started = workload;
  started.stopped = false;
  std::vector<Replicas> replicas = replicasWith(runs ? &started : nullptr, neighbours, env);
  for (Replicas& each : replicas) {
    // The edit replaces any growth that the VM has asked for already.
    if (each.workload == &started) each.runningPod.reset();
  }
  cluster::ClusterState cluster(env);
  cluster.book(replicas);
  return cluster.withAllStarted(workload.meta.ref.ns);
}

void checkEditedVm(Forecast& forecast, const Workload& workload, Neighbours neighbours,
                   const sizing::Environment& env) {
  Workload resized = workload;
  resized.body = edited(*workload.vm(), forecast.edit);
  const Findings before = findingsOn(workload, workload, neighbours, env);
  const Findings after = findingsOn(resized, workload, neighbours, env);
  auto refusal = objectToLimit(workload, resized, env);
  if (!refusal) refusal = objectToStart(before, after);
  if (refusal) {
    forecast.route = Forecast::Route::Never;
    forecast.cause = std::move(*refusal);
    return;
  }

  for (const Finding& finding : before) {
    if (finding.rule != rules::kMemlockTooLow) continue;
    if (forecast.route == Forecast::Route::Migration) forecast.warnings.push_back(finding.message + ".");
    if (forecast.route == Forecast::Route::InPlace && forecast.to.guest > forecast.from.guest) {
      forecast.warnings.push_back(fmt::format(
          "The agent raises the lock limit for this resize. For a later migration it cannot, and {}.",
          finding.message));
    }
  }
  const auto lost = std::ranges::find(after, rules::Effect::BlocksMigration, &Finding::effect);
  if (lost == after.end() || std::ranges::count(before, rules::Effect::BlocksMigration, &Finding::effect) > 0)
    return;
  forecast.blockedMigration = lost->message;
  forecast.warnings.push_back(fmt::format("At that size it would no longer migrate: {}.", lost->message));
}

}  // namespace vmfit::resize
