#include "query/fit/trial.h"

#include <algorithm>

#include "core/api/by_ref.h"
#include "core/base/text.h"
#include "core/rules/effect.h"
#include "core/rules/fixes.h"
#include "core/rules/pod_rules.h"
#include "core/rules/rules.h"
#include "query/fit/helper_pods.h"

namespace vmfit::fit {

using api::Workload;
using rules::Claim;
using rules::Finding;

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
  return Finding{
      .object = variant.meta.ref, .source = variant.meta.source, .message = judged.error().message};
}

std::optional<Finding> Trial::judge(const Workload& variant, OomRisk risk) const {
  rules::QuotaBook book = others_.book;
  if (!env_->context->in(variant.meta.ref.ns).quotas.empty())
    book.charge({&variant, Claim::Stage::Wanted, variant.replicas}, rules::chargesOf(variant, *env_));
  auto verdict = rules::checkWorkload(variant, *env_, book);
  if (!verdict)
    return Finding{
        .object = variant.meta.ref, .source = variant.meta.source, .message = verdict.error().message};
  const bool refused = verdict->vm && verdict->vm->refused();
  for (Finding& finding : verdict->findings) {
    const bool counts = finding.severity == rules::Severity::Error ||
                        (migrate_ && finding.phase == rules::Phase::Migration) ||
                        (risk == OomRisk::Refused && rules::risksOomKill(finding));
    if (refused || (counts && !rules::isSilenced(finding.rule, variant, *env_))) return std::move(finding);
  }
  if (auto taken = takenReserve(variant, book)) return taken;
  return fullNodes(variant, *verdict);
}

std::optional<Finding> Trial::takenReserve(const Workload& variant, const rules::QuotaBook& book) const {
  for (const auto& [quota, key, amount, owner, phase] : others_.reserves) {
    const Quantity needed = book.inUse(*quota).getOrZero(key) + amount;
    const Quantity hard = quota->hard.getOrZero(key);
    if (needed <= hard) continue;
    return Finding{
        .rule = rules::Rule::QuotaExceeded,
        .phase = phase,
        .object = variant.meta.ref,
        .source = variant.meta.source,
        .message = fmt::format("the ResourceQuota {} has no room left for the {} pod of {}: {} is {} short",
                               quota->meta.ref.name, nameOf(phase), owner->meta.ref.name, key,
                               api::describeAmount(key, needed - hard)),
        .fix = fmt::format("in the ResourceQuota {}, raise {} to {}", quota->meta.ref.name, key,
                           rules::roundedForFix(key, needed))};
  }
  return std::nullopt;
}

std::optional<Finding> Trial::fullNodes(const Workload& variant,
                                        const rules::CheckedWorkload& verdict) const {
  const auto& nodes = env_->context->nodes();
  if (nodes.empty() || rules::isSilenced(rules::Rule::NodeTooSmall, variant, *env_)) return std::nullopt;
  const auto room = rules::roomOnNodes(verdict.vm ? verdict.vm->pod : verdict.kata->pod, nodes);
  // Where only one node is known, the other end of a migration is not.
  const bool spare = verdict.vm && room.nodes > 1 && needsRoomToMigrate(*verdict.vm, *env_, migrate_);
  if (room.nodes == 0 || variant.replicas + (spare ? 1 : 0) <= room.pods) return std::nullopt;
  return Finding{.rule = rules::Rule::NodeTooSmall,
                 .phase = variant.replicas > room.pods ? rules::Phase::Start : rules::Phase::Migration,
                 .object = variant.meta.ref,
                 .source = variant.meta.source,
                 .message = fmt::format("{} can hold {} of this size, and it takes {}{}",
                                        counted(room.nodes, "node"), counted(room.pods, "pod"),
                                        variant.replicas, spare ? " and one more to migrate" : ""),
                 .fix = "add a node"};
}

std::vector<const Workload*> distinct(std::span<const Workload* const> workloads) {
  api::ByRef<const Workload*> latest;
  for (const Workload* workload : workloads) latest[workload->meta.ref] = workload;
  std::vector<const Workload*> kept;
  std::ranges::copy_if(workloads, std::back_inserter(kept), [&](const Workload* each) {
    const api::ObjectRef owner = each->owner();
    return (!each->hasFixedName() || latest.at(each->meta.ref) == each) && !latest.contains(owner);
  });
  return kept;
}

}  // namespace vmfit::fit
