#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace vmfit {

using Timestamp = std::chrono::sys_seconds;

/// "2026-01-01T00:00:00Z".
std::string formatTimestamp(Timestamp time);
/// RFC 3339, with any offset. Fractions of a second are dropped.
std::optional<Timestamp> parseTimestamp(std::string_view text);

/// "45 s", "12 min", "3 h" or "9 days", rounded down.
std::string roughly(std::chrono::seconds span);

}  // namespace vmfit
