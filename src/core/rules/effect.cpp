#include "core/rules/effect.h"

#include <algorithm>

namespace vmfit::rules {
namespace {

/// KubeVirt accepts `guest: 8192` and Kubernetes a limit of `512m`, but nothing starts in that many bytes.
bool isTooSmallToStart(const CheckedWorkload& verdict) {
  if (verdict.vm) return verdict.vm->guest < 1_M;
  return std::ranges::any_of(verdict.kata->pod.containers, [](const api::Container& container) {
    const Quantity limit = container.resources.limits.getOrZero(api::kMemory);
    return !limit.isZero() && limit.bytes() < 1_M;
  });
}

}  // namespace

bool blocksStart(const Finding& finding, const CheckedWorkload& verdict) {
  if ((finding.phase != Phase::Start && finding.phase != Phase::Import) || risksOomKill(finding))
    return false;
  const bool error = finding.severity == Severity::Error;
  switch (finding.rule) {
    // It is only a warning for a VM that is stopped.
    case Rule::QuotaExceeded: return error || finding.phase == Phase::Start;
    case Rule::UnitTypo: return error && isTooSmallToStart(verdict);
    case Rule::UnknownField: return false;
    default: return error;
  }
}

bool risksOomKill(const Finding& finding) {
  switch (finding.rule) {
    case Rule::OverheadTooLow:
    case Rule::KataGuestExceedsCgroup:
    case Rule::PinnedMemoryOvercommitted: return true;
    // As an error it is about a guest of 32Mi, which does not boot.
    case Rule::KataGuestTooSmall: return finding.severity != Severity::Error;
    default: return false;
  }
}

}  // namespace vmfit::rules
