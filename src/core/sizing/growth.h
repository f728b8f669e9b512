#pragma once

#include <string_view>

#include "core/sizing/reservation.h"

namespace vmfit::sizing {

/// On an OverheadPolicy, "true" has it applied to VMs that are already running.
inline constexpr std::string_view kApplyToRunningAnnotation = "vmfit.io/apply-to-running";

bool appliesToRunning(const api::Policy& policy);

/// Such a ledger may be a later release's, and is left as it is.
bool hasUnreadableLedger(const api::VmiSpec& vmi);

/// The VMI's ledger, or an empty one on what its `addedOverhead` holds.
api::Ledger ledgerOrEmpty(const api::VmiSpec& vmi);

/// Whether this ledger says anything other than the VMI's does.
bool changesLedger(const api::VmiSpec& vmi, const api::Ledger& ledger);

/// The ledger of a running VMI that changes from `old` to `now`; the one in `old` is the starting point.
///
/// An annotation's share follows the annotation. A policy's follows only what the change adds or takes away,
/// so that an edited policy reaches a running VM when the administrator says so, and not by the way. What the
/// webhook has missed of a policy that has not been edited is made up for.
Reservation reviseLedger(const api::VmiSpec& old, api::VmiSpec now, std::string_view ns,
                         const Environment& env);

/// Whether a running VMI is due more than its ledger says.
bool ledgerIsBehind(const api::VmiSpec& vmi, std::string_view ns, const Environment& env);

}  // namespace vmfit::sizing
