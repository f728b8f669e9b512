#pragma once

#include <optional>

#include "query/why/workload_evidence.h"

namespace vmfit::why {

/// What a fix leaves to spare, and the unit that it is rounded to.
inline constexpr Bytes kSpare = 64_Mi;

inline Bytes inMebibytes(Bytes bytes) { return (bytes + 512_Ki).roundedDown(1_Mi); }

inline std::optional<Bytes> limitHit(const api::Kill& kill) {
  return kill.limit == api::Kill::Limit::Pod || !kill.containerLimit ? kill.podLimit : kill.containerLimit;
}

/// For `cause.kill`, at a limit that holds KubeVirt's QEMU: what filled it, and how much more it takes.
/// Throws Overflow.
void explainHypervisorKill(Cause& cause, const WorkloadEvidence& known);

}  // namespace vmfit::why
