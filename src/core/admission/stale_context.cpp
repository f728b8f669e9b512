#include "core/admission/stale_context.h"

#include "core/rules/registry.h"

namespace vmfit::admission {
namespace {

using api::StaleKind;
using rules::Finding;

/// The reference of a VM that would be looked up among objects of this kind, if it is such a kind.
const std::optional<api::Reference>* referenceTo(std::string_view kind, const api::Vm& vm) {
  if (kind.ends_with("Instancetype")) return &vm.instancetype;
  return kind.ends_with("Preference") ? &vm.preference : nullptr;
}

bool bearsOn(std::string_view kind, const api::Vm& vm, const sizing::Environment& env) {
  if (const auto* reference = referenceTo(kind, vm))
    return *reference && (*reference)->namespaced != kind.starts_with("VirtualMachineCluster");
  if (kind == "CDIConfig") return vm.imports != api::Vm::Imports::None;
  if (kind == "NetworkAttachmentDefinition") return !vm.spec.multusNetworks.empty();
  if (kind == "RuntimeClass") return !env.kubevirt->defaultRuntimeClass.empty();
  return true;
}

/// Whether the finding could be false for want of this kind's present state.
bool restsOn(const Finding& finding, const StaleKind& stale, const api::Vm& vm) {
  if (referenceTo(stale.kind, vm)) return true;
  if (stale.kind == "KubeVirt") return !stale.listed;
  if (stale.kind == "CDIConfig") return finding.phase == rules::Phase::Import;
  const rules::Rule& rule = *rules::findRule(finding.rule).value();
  return stale.kind == rule.liftedBy || (stale.kind == rule.causedBy && stale.hasObjects);
}

void warn(Decision& decision, const StaleKind& stale) {
  decision.warnings.push_back(
      fmt::format("vmfit: {}, so what depends on them may be missing or out of date", stale.why));
  decision.stale = true;
}

}  // namespace

void warnOfStale(Decision& decision, StaleKinds stale, std::initializer_list<std::string_view> kinds) {
  for (const std::string_view kind : kinds)
    if (const StaleKind* found = findStale(stale, kind)) warn(decision, *found);
}

Decision dropStaleFindings(std::vector<Finding>& findings, const api::Vm& vm, StaleKinds stale,
                           const sizing::Environment& env) {
  Decision decision;
  for (const StaleKind& each : stale) {
    if (!bearsOn(each.kind, vm, env)) continue;
    std::erase_if(findings, [&](const Finding& finding) { return restsOn(finding, each, vm); });
    warn(decision, each);
  }
  return decision;
}

Result<void> mayResizePods(StaleKinds stale) {
  // A LimitRange that is not known could give the pod a limit that can never be removed.
  if (const StaleKind* ranges = findStale(stale, "LimitRange"))
    return fail("no pod is resized while {}", ranges->why);
  return {};
}

}  // namespace vmfit::admission
