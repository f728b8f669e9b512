#pragma once

#include <initializer_list>

#include "core/admission/admission.h"
#include "core/rules/finding.h"
#include "core/sizing/environment.h"

// What lapses while a kind is stale. What a VM is owed is worked out from the last state seen, as the agent
// does. A finding about objects that may have changed is dropped, so that nobody is refused on old facts.
namespace vmfit::admission {

using StaleKinds = std::span<const api::StaleKind>;

/// Warns of those of `kinds` that are stale, for a decision that went on with what is known of them.
void warnOfStale(Decision& decision, StaleKinds stale, std::initializer_list<std::string_view> kinds);

/// Returns a decision with a warning for each stale kind that bears on this VM.
Decision dropStaleFindings(std::vector<rules::Finding>& findings, const api::Vm& vm, StaleKinds stale,
                           const sizing::Environment& env);

/// Fails if a pod must not be resized now.
Result<void> mayResizePods(StaleKinds stale);

}  // namespace vmfit::admission
