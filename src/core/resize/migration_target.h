#pragma once

#include <string_view>

#include "core/api/running.h"
#include "core/sizing/reservation.h"

// KubeVirt does not ask whether the target pod of a migration holds the guest. These see that it does.
namespace vmfit::resize {

/// virt-controller's note of the target's memory and hugepages. Without it, virt-handler plugs no memory.
inline constexpr std::string_view kTargetRequestLabel = "kubevirt.io/vmi-pod-memory-resource-requests";
/// The guest, in bytes, for which that label has been removed.
inline constexpr std::string_view kTargetTooSmallAnnotation = "vmfit.io/target-too-small";

/// KubeVirt shrinks a guest after it has moved it into the smaller pod. Whether vmfit makes that pod larger.
bool keepsRoomForShrink(const api::Instance& vmi, const sizing::Environment& env);

/// The revised ledger of a VMI that is being written, with that room if it waits for such a migration.
sizing::Reservation ledgerAfterWrite(const api::Instance& old, const api::Instance& vmi,
                                     const sizing::Environment& env);

/// Whether the guest has yet to come down to its spec.
bool lagsBehindShrink(const api::Instance& vmi);

/// Keeps virt-handler from plugging a size into a target that was made before the edit. KubeVirt then
/// migrates again.
void declineSmallTarget(api::Instance& vmi, const sizing::Environment& env);

}  // namespace vmfit::resize
