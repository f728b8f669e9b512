#include "sizing/pod_admission.h"

#include "plan/admission_support.h"
#include "plan/gate.h"
#include "plan/helper_pod.h"
#include "plan/kata_pod.h"
#include "sizing/workload.h"

namespace vmfit::plan {
namespace {

struct Pod {
  model::PodSpec spec;
  model::Labels labels;
  model::Labels annotations;
};

Pod readPod(const model::Field& pod) {
  return {model::readPodSpec(pod["spec"]), model::readLabels(pod["metadata"]["labels"]),
          model::readAnnotations(pod["metadata"]["annotations"])};
}

/// What a launcher is still owed. Its ledger is the VMI's, which KubeVirt copied with the other annotations.
model::Ledger owedTo(const Pod& pod) {
  // Such a launcher exists for a moment, to bind a claim, and runs no VM.
  const bool provisional = pod.annotations.contains("kubevirt.io/ephemeral-provisioning");
  if (provisional || pod.annotations.contains(kLedgerAppliedAnnotation)) return {};
  return model::ledgerOf(pod.annotations).value_or(model::Ledger());
}

Result<std::vector<std::string>> patchKubeVirtPod(JsonPatch& patch, const Pod& pod, sizing::HelperPod kind,
                                                  const AdmissionRequest& request,
                                                  const sizing::Environment& env, const GateSettings& gate) {
  model::PodSpec grown = pod.spec;
  const model::Ledger owed = kind == sizing::HelperPod::Launcher ? owedTo(pod) : model::Ledger();
  if (owed.gated && env.vmfit->agent) addGate(patch, *request.object, grown, gate);
  if (!owed.owedToPod().isZero()) {
    sizing::addPodOverhead(grown, owed);
    writePodChanges(patch, pod.spec, grown);
    patch.set({"metadata", "annotations", std::string(kLedgerAppliedAnnotation)}, "1");
  }
  if (!env.vmfit->fitsHelpers) return {};
  return patchHelpers(patch, grown, kind, env.context->in(request.ns).limitRanges)
      .map([](const sizing::HelperFit& fit) { return fit.obstacles; });
}

}  // namespace

Decision mutatePod(const AdmissionRequest& request, const sizing::Environment& env,
                   const GateSettings& gate) {
  const auto pod = model::readWith(readPod, *request.object);
  if (!pod) return admitUnchecked(pod.error());
  JsonPatch patch(*request.object);
  const auto helperKind = helperPodOf(pod->labels);
  const auto warnings = checked([&] {
                          return helperKind ? patchKubeVirtPod(patch, *pod, *helperKind, request, env, gate)
                                            : patchKataPod(patch, pod->spec, pod->annotations,
                                                           sizing::kataContextOf(request.ns, env), env.kata);
                        }).and_then([](auto&& inner) { return inner; });
  if (!warnings) return admitUnchecked(warnings.error());

  Decision decision{.patch = patch.toJson()};
  if (decision.patch == "[]") decision.patch.clear();
  for (const std::string& warning : *warnings) decision.warnings.push_back("vmfit: " + warning);
  return decision;
}

}  // namespace vmfit::plan
