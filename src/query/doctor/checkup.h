#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/doctor/observations.h"

namespace vmfit::doctor {

enum class Status : std::uint8_t {
  Ok,
  Skipped,  ///< What it is about is switched off, or not installed.
  Unknown,  ///< It could not be made.
  Warning,
  Error,
};

std::string_view nameOf(Status status);

struct CheckResult {
  std::string_view id;  ///< The check's. One that finds several problems gives a verdict for each.
  Status status = Status::Ok;
  std::string message;
  std::string fix;                   ///< Empty for Ok and Skipped.
  std::vector<std::string> objects;  ///< All those of which the message may name only a few.
};

struct Checkup {
  struct Installed {
    std::string version;
    std::string ns;
    std::vector<std::string> switchedOn;  ///< By the names of the chart's values.
  };

  std::optional<Installed> installed;
  std::vector<CheckResult> verdicts;

  std::int64_t count(Status status) const;
};

/// Every check gives at least one verdict, and always in the same order.
Checkup examine(const Observations& seen);

}  // namespace vmfit::doctor
