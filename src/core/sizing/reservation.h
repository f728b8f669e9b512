#pragma once

#include <optional>
#include <string_view>

#include "core/api/ledger.h"
#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubevirt/refusal.h"
#include "core/sizing/policies.h"

namespace vmfit::sizing {

/// The share that buys a lock limit from KubeVirt with RAM that nothing will use.
inline constexpr std::string_view kLockPaddingShare = "lock-padding";

/// What others want in `addedOverhead`, given what it holds now and the ledger that vmfit left, if any.
Bytes baseOf(Bytes field, const std::optional<api::Ledger>& previous);

struct Reservation {
  api::Ledger ledger;
  std::optional<Refusal> refusal;  ///< The tenant asks for more than the administrator allows.
};

/// Does to a new VMI with its defaults what the webhook does: sets `addedOverhead` and `memLock` for its
/// policies and annotations. Done again to the result with its ledger, it changes nothing.
Reservation reserveOverhead(api::VmiSpec& vmi, const Policies& policies, const Environment& env);

/// The least to add to `addedOverhead`, with `memLock: Required`, for KubeVirt to grant this lock limit.
Bytes paddingToLock(api::VmiSpec vmi, Bytes need, const Environment& env);

Bytes shareNamed(const api::Ledger& ledger, std::string_view name);

}  // namespace vmfit::sizing
