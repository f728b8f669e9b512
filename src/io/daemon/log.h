#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace vmfit::daemon {

enum class Level : std::uint8_t { Debug, Info, Warning, Error };

inline constexpr std::array kLevelNames{"debug", "info", "warning", "error"};

/// Info for a name that is not among them.
Level levelNamed(std::string_view name);

/// One more key of a log line. The value is anything that fmt can print.
struct Detail {
  template <typename Value>
  Detail(std::string_view name, const Value& content) : key(name), value(fmt::format("{}", content)) {}

  std::string_view key;
  std::string value;
};

/// Lines below this level are dropped. It starts as Info.
void setLogLevel(Level level);
bool isLogged(Level level);

/// One line of JSON on standard error: {"time":…,"level":"info","message":…,DETAILS}. Thread-safe.
void log(Level level, std::string_view message, std::initializer_list<Detail> details = {});

}  // namespace vmfit::daemon
