#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace vmfit {

std::string_view trimmed(std::string_view text);

inline bool isAnyOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

/// Removes and returns what comes before the first `separator`, or all the rest.
inline std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// The words of a list as people type it, between commas or white space.
std::vector<std::string_view> wordsOf(std::string_view list);

/// ASCII only.
std::string lowercase(std::string_view text);

std::string joined(std::span<const std::string> parts, std::string_view separator = ", ");

/// "1 vCPU", "4 vCPUs".
std::string counted(std::int64_t count, std::string_view noun);

/// The known name that `name` is most likely a typo of; empty if none is close.
std::string_view nearest(std::string_view name, std::span<const std::string_view> known);

struct CodePoint {
  std::uint32_t value;
  std::size_t size;  ///< In bytes.
};

/// The first character of a text that is not empty; nothing if it is not valid UTF-8.
std::optional<CodePoint> decodeUtf8(std::string_view text);

/// Control characters, line separators and direction overrides.
bool isInvisibleControl(std::uint32_t c);

/// Safe for a terminal or a header: control characters, direction overrides and broken UTF-8 become
/// visible escapes such as \x1b.
std::string printable(std::string_view text);

}  // namespace vmfit
