#pragma once

#include "core/admission/admission.h"
#include "core/api/admission_patches.h"

namespace vmfit::admission {

/// Adds the start gate to a launcher that is being created, in the patch and in `spec`, unless it has one.
/// This writes the list of containers anew, so it must come before any other edit of a container.
void addGate(api::JsonPatch& patch, const manifest::Value& pod, api::PodSpec& spec,
             const GateSettings& settings);

}  // namespace vmfit::admission
