#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace vmfit::kube {

using Time = std::chrono::system_clock::time_point;

std::string toBase64(std::string_view bytes);
/// Line breaks are skipped, as Go skips them.
Result<std::string> fromBase64(std::string_view text);

/// For one segment of a URL's path, or one value of its query.
std::string percentEncoded(std::string_view text);

/// "2026-01-01T00:00:00Z".
std::string toTimestamp(Time time);
/// With exactly six fractional digits, which the times of a Lease and of a log line have.
std::string toMicroTimestamp(Time time);
/// The clock counts nanoseconds, so the year 9999, which stands for "never", becomes a nearer one.
Time fromUnixSeconds(std::int64_t count);
/// RFC 3339, with any offset. Fractions of a second are dropped.
Result<Time> fromTimestamp(std::string_view text);

}  // namespace vmfit::kube
