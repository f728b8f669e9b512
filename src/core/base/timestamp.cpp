#include "core/base/timestamp.h"

#include <ctime>

#include <fmt/core.h>

namespace vmfit {

std::string formatTimestamp(Timestamp time) {
  const std::time_t whole = time.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&whole, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

std::optional<Timestamp> parseTimestamp(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest && *rest == '.') {
    do ++rest;
    while (*rest >= '0' && *rest <= '9');
  }
  if (rest) rest = strptime(rest, "%z", &parts);
  if (!rest || *rest != '\0') return std::nullopt;
  const long offset = parts.tm_gmtoff;
  return Timestamp(std::chrono::seconds(timegm(&parts) - offset));
}

std::string roughly(std::chrono::seconds span) {
  using namespace std::chrono_literals;
  if (span < 2min) return fmt::format("{} s", span.count());
  if (span < 2h) return fmt::format("{} min", span / 1min);
  if (span < 48h) return fmt::format("{} h", span / 1h);
  return fmt::format("{} days", span / 24h);
}

}  // namespace vmfit
