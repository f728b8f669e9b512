#include "core/admission/admission_support.h"
#include "core/admission/stale_context.h"
#include "core/rules/registry.h"

namespace vmfit::admission {

Result<sizing::Environment> admissionEnvironment(const api::Context& context,
                                                 const AdmissionSettings& settings) {
  auto env = sizing::installedEnvironment(context, settings);
  if (!env) return env;
  env->kata.webhookInstalled = true;
  return env;
}

Result<api::Workload> readWorkload(const AdmissionRequest& request, const manifest::Value& object) {
  const api::Kind* kind = api::kindNamed(request.kind);
  if (!kind) return fail("{} is not a kind that vmfit sizes", request.kind);
  auto read = api::readObject(
      object,
      {.apiVersion = kind->apiVersion, .kind = kind->name, .defaultNamespace = request.ns, .accepted = true});
  if (!read) return fail(read.error());
  auto* workload = *read ? std::get_if<api::Workload>(&**read) : nullptr;
  if (!workload || !workload->vm()) return fail("{} is not a kind of VM", request.kind);
  // The status of a new object is whatever its author wrote.
  if (request.operation == "CREATE") {
    std::get<api::Vm>(workload->body).admitted = false;
    std::get<api::Vm>(workload->body).status = {};
    workload->running = workload->created = 0;
  } else {
    workload->created = std::max<std::int64_t>(workload->created, request.kind == "VirtualMachine" ? 1 : 0);
    // The condition is of the VM before this edit.
    auto& migratable = std::get<api::Vm>(workload->body).status.liveMigratable;
    if (migratable.value_or(false)) migratable.reset();
  }
  return std::move(*workload);
}

bool isKubeVirtController(std::string_view user, const api::Context& context) {
  const auto* kubevirt = context.kubevirt();
  return kubevirt &&
         user == fmt::format("system:serviceaccount:{}:kubevirt-controller", kubevirt->meta.ref.ns);
}

Decision admitWith(const api::JsonPatch& patch) {
  std::string operations = patch.toJson();
  return {.patch = operations == "[]" ? "" : std::move(operations)};
}

Decision admitUnchecked(const Error& why) {
  return {.warnings = {fmt::format("vmfit: admitted unchecked: {}", why.message)}, .unchecked = true};
}

Decision refuse(std::string reason) { return {.allowed = false, .reason = std::move(reason)}; }

std::string toWarning(const rules::Finding& finding) {
  return fmt::format("vmfit {} [{}, {}]: {}. Fix: {}.", nameOf(finding.severity), finding.rule,
                     nameOf(finding.phase), finding.message, finding.fix.text());
}

Decision mutate(const AdmissionRequest& request, const api::Context& context,
                const AdmissionSettings& settings) {
  const bool isPod = request.kind == "Pod" && request.operation == "CREATE";
  if (!request.object || (!isPod && request.kind != "VirtualMachineInstance")) return {};
  const auto env = admissionEnvironment(context, settings);
  if (!env) return admitUnchecked(env.error());
  if (isPod) return mutatePod(request, settings, *env);
  Decision decision = mutateVmi(request, settings, *env);
  warnOfStale(decision, request.stale, {"KubeVirt", "OverheadPolicy", "Namespace"});
  return decision;
}

}  // namespace vmfit::admission
