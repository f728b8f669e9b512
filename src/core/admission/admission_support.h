#pragma once

#include "core/admission/admission.h"
#include "core/api/admission_patches.h"
#include "core/rules/finding.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubevirt/refusal.h"

// What the decisions on VMIs, pods and VMs share.
namespace vmfit::admission {

/// Unlike a prediction, a patch must not rest on a feature gate that is only assumed.
Result<sizing::Environment> admissionEnvironment(const api::Context& context,
                                                 const AdmissionSettings& settings);

/// For a request about a VM, a VMI or a pool.
Result<api::Workload> readWorkload(const AdmissionRequest& request, const manifest::Value& object);

bool isKubeVirtController(std::string_view user, const api::Context& context);

Decision admitWith(const api::JsonPatch& patch);
Decision admitUnchecked(const Error& why);
Decision refuse(std::string reason);
std::string toWarning(const rules::Finding& finding);

Decision mutateVmi(const AdmissionRequest& request, const AdmissionSettings& settings,
                   const sizing::Environment& env);
/// For an update of a VMI: holds, commits and the ledger's growth. There is a refusal where a tenant asks for
/// too much.
Result<std::optional<sizing::Refusal>> steerResize(api::JsonPatch& patch, const AdmissionRequest& request,
                                                   const AdmissionSettings& settings,
                                                   const sizing::Environment& env);
Decision mutatePod(const AdmissionRequest& request, const AdmissionSettings& settings,
                   const sizing::Environment& env);

}  // namespace vmfit::admission
