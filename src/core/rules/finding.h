#pragma once

#include <cstdint>
#include <string>

#include "core/api/meta.h"

namespace vmfit::rules {

enum class Rule : std::uint8_t {
  VmRefused,
  UnresolvedReference,
  LimitRangeMin,
  LimitRangeMax,
  LimitRangeRatio,
  QuotaExceeded,
  QuotaMissingLimit,
  NodeTooSmall,
  MemlockTooLow,
  OverheadTooLow,
  HotplugUnavailable,
  KataGuestExceedsCgroup,
  UnitTypo,
  UnknownField,
  PinnedMemoryOvercommitted,
  KataGuestTooSmall,
  PodRefused,
  LockPadding,
  OverheadMissing,
};

enum class Severity : std::uint8_t { Note, Warning, Error };

/// The moment in a workload's life at which a finding bites.
enum class Phase : std::uint8_t { Start, Migration, Hotplug, Import };

struct Finding {
  Rule rule = Rule::VmRefused;
  Severity severity = Severity::Error;
  Phase phase = Phase::Start;
  api::ObjectRef object;
  api::Source source;
  std::string message;  ///< What happens, with the numbers on both sides.
  std::string fix;      ///< A change that the cluster would accept.
};

}  // namespace vmfit::rules
