#include "query/fit/trial.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/cluster/nodes.h"
#include "core/cluster/workload_pods.h"
#include "core/rules/registry.h"
#include "core/rules/resource_fixes.h"

namespace vmfit::fit {

using api::Workload;
using rules::Finding;

Finding failureOf(const Workload& workload, const Error& error) {
  return {.object = workload.meta.ref, .source = workload.meta.source, .message = error.message};
}

Trial::Trial(const Workload& workload, const sizing::Environment& env, const Neighbours& neighbours,
             bool migrate)
    : fresh_(workload), env_(&env), others_(neighbours.without(workload)), migrate_(migrate) {
  if (auto* vm = std::get_if<api::Vm>(&fresh_.body)) {
    vm->admitted = false;
    vm->guestAtBoot.reset();
    if (workload.running > 0) vm->imports = api::Vm::Imports::None;
  } else {
    std::get<api::PodTemplate>(fresh_.body).spec.overhead = {};
  }
  fresh_.warnings.clear();
  fresh_.replicas = std::max<std::int64_t>(workload.replicas, 1);
  fresh_.running = 0;
  fresh_.stopped = false;
}

std::optional<Finding> Trial::obstacleTo(const Workload& variant, OomRisk risk) const {
  auto judged = checked([&] { return judge(variant, risk); });
  if (judged) return std::move(*judged);
  return failureOf(variant, judged.error());
}

std::optional<Finding> Trial::judge(const Workload& variant, OomRisk risk) const {
  cluster::ClusterState cluster = others_.cluster;
  cluster.book(std::array{cluster::Replicas{&variant, cluster::Replicas::State::Pending, variant.replicas}});
  auto result = rules::checkWorkload(variant, *env_, cluster);
  if (!result) return failureOf(variant, result.error());
  const bool refused = result->vm && result->vm->refused();
  for (Finding& finding : result->findings) {
    const bool counts = finding.severity == rules::Severity::Error ||
                        (migrate_ && finding.phase == rules::Phase::Migration) ||
                        (risk == OomRisk::Refused && finding.effect == rules::Effect::RisksOomKill);
    if (refused || (counts && !rules::isSilenced(finding.rule, variant, *env_))) return std::move(finding);
  }
  if (auto taken = takenReserve(variant, cluster)) return taken;
  return fullNodes(variant, *result);
}

std::optional<Finding> Trial::takenReserve(const Workload& variant,
                                           const cluster::ClusterState& cluster) const {
  for (const auto& [quota, key, amount, owner, phase] : others_.reserves) {
    const cluster::Shortages shortages =
        cluster::shortagesOf(quota->hard, cluster.used(*quota), {{key, amount}});
    if (shortages.empty()) continue;
    return Finding{.rule = rules::kQuotaExceeded,
                   .phase = phase,
                   .effect = rules::blocking(phase, rules::Severity::Error),
                   .object = variant.meta.ref,
                   .source = variant.meta.source,
                   .message = fmt::format("the ResourceQuota {} has no room left for the {} pod of {}: {}",
                                          quota->meta.ref.name, nameOf(phase), owner->meta.ref.name,
                                          describe(shortages)),
                   .fix = rules::raiseQuotaFix(*quota, shortages),
                   .shortOf = quota->meta.ref,
                   .shortages = shortages};
  }
  return std::nullopt;
}

std::optional<Finding> Trial::fullNodes(const Workload& variant, const rules::CheckedWorkload& result) const {
  const auto& nodes = env_->context->nodes();
  if (nodes.empty() || rules::isSilenced(rules::kNodeTooSmall, variant, *env_)) return std::nullopt;
  const auto room = cluster::roomOnNodes(result.vm ? result.vm->pod : result.kata->pod, nodes);
  // Where only one node is known, the other end of a migration is not.
  const bool spare = result.vm && room.nodes > 1 && cluster::needsRoomToMigrate(*result.vm, *env_, migrate_);
  if (room.nodes == 0 || variant.replicas + (spare ? 1 : 0) <= room.pods) return std::nullopt;
  const auto phase = variant.replicas > room.pods ? rules::Phase::Start : rules::Phase::Migration;
  return Finding{.rule = rules::kNodeTooSmall,
                 .phase = phase,
                 .effect = rules::blocking(phase, rules::Severity::Error),
                 .object = variant.meta.ref,
                 .source = variant.meta.source,
                 .message = fmt::format("{} can hold {} of this size, and it takes {}{}",
                                        counted(room.nodes, "node"), counted(room.pods, "pod"),
                                        variant.replicas, spare ? " and one more to migrate" : ""),
                 .fix = "add a node"};
}

}  // namespace vmfit::fit
