#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/doctor/cluster_info.h"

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
  std::string_view id;  ///< The check's. One that finds several problems gives a result for each.
  Status status = Status::Ok;
  std::string message;
  std::string fix;                   ///< Empty for Ok and Skipped.
  std::vector<std::string> objects;  ///< All those of which the message may name only a few.
};

struct Report {
  struct Installed {
    std::string version;
    std::string ns;
    std::vector<std::string> switchedOn;  ///< By the names of the chart's values.
  };

  std::optional<Installed> installed;
  std::vector<CheckResult> results;

  std::int64_t count(Status status) const;
};

/// Every check gives at least one result, and always in the same order.
Report runChecks(const ClusterInfo& cluster);

}  // namespace vmfit::doctor
