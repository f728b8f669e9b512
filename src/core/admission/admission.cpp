#include "core/admission/admission_support.h"
#include "core/admission/stale_context.h"
#include "core/rules/rules.h"

namespace vmfit::plan {

Result<sizing::Environment> admissionEnvironment(const model::Context& context,
                                                 const AdmissionSettings& settings) {
  auto env = sizing::makeEnvironment(context);
  if (!env) return env;
  env->vmfit = settings;
  env->kata.webhookInstalled = true;
  env->assumesReservedOverhead = false;
  return env;
}

Result<model::Workload> readWorkload(const AdmissionRequest& request, const manifest::Node& object) {
  const model::Kind* kind = model::kindNamed(request.kind);
  if (!kind) return fail("{} is not a kind that vmfit sizes", request.kind);
  auto read = model::readObject(
      object,
      {.apiVersion = kind->apiVersion, .kind = kind->name, .defaultNamespace = request.ns, .accepted = true});
  if (!read) return fail(read.error());
  auto* workload = *read ? std::get_if<model::Workload>(&**read) : nullptr;
  if (!workload || !workload->vm()) return fail("{} is not a kind of VM", request.kind);
  // The status of a new object is whatever its author wrote.
  if (request.operation == "CREATE") {
    std::get<model::Vm>(workload->body).admitted = false;
    workload->running = 0;
  }
  return std::move(*workload);
}

bool isKubeVirtController(std::string_view user, const model::Context& context) {
  const auto* kubevirt = context.kubevirt();
  return kubevirt &&
         user == fmt::format("system:serviceaccount:{}:kubevirt-controller", kubevirt->meta.ref.ns);
}

Decision admitWith(const JsonPatch& patch) {
  std::string operations = patch.toJson();
  return {.patch = operations == "[]" ? "" : std::move(operations)};
}

Decision admitUnchecked(const Error& why) {
  return {.warnings = {fmt::format("vmfit: admitted unchecked: {}", why.message)}, .unchecked = true};
}

Decision refuse(std::string reason) { return {.allowed = false, .reason = std::move(reason)}; }

std::string toWarning(const checks::Finding& finding) {
  return fmt::format("vmfit {} [{}, {}]: {}. Fix: {}.", nameOf(finding.severity), idOf(finding.rule),
                     nameOf(finding.phase), finding.message, finding.fix);
}

Decision mutate(const AdmissionRequest& request, const model::Context& context,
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

}  // namespace vmfit::plan
