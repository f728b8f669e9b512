#pragma once

#include "core/api/instancetype.h"
#include "core/sizing/kubevirt/refusal.h"
#include "core/sizing/kubevirt/release.h"

namespace vmfit::sizing {

/// What a VM's own fields and its instancetype both claim, and vCPUs that the preference cannot spread.
Refusals instancetypeConflicts(const api::VmiSpec& vmi, const api::Instancetype& type,
                               const api::Preference* preference, const Traits& traits);

void applyInstancetype(api::VmiSpec& vmi, const api::Instancetype& type, const api::Preference* preference,
                       const Traits& traits);

/// A preference fills only what is still unset.
void applyPreference(api::VmiSpec& vmi, const api::Preference& preference, const Traits& traits);

/// For a VMI that has its defaults.
Refusals unmetRequirements(const api::VmiSpec& vmi, const api::Preference& preference, bool hasInstancetype,
                           const Traits& traits);

}  // namespace vmfit::sizing
