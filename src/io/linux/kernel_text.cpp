#include "io/linux/kernel_text.h"

#include <algorithm>
#include <charconv>

namespace vmfit::linux {
namespace {

constexpr Bytes kLargestKernelSize{std::int64_t{1} << 56U};

bool isBlank(char c) { return c == ' ' || c == '\t' || c == '\n'; }

}  // namespace

std::string_view takeWord(std::string_view& text) {
  const auto* start = std::ranges::find_if_not(text, isBlank);
  const auto* end = std::find_if(start, text.end(), isBlank);
  text = {end, text.end()};
  return {start, end};
}

std::optional<std::int64_t> numberIn(std::string_view word, int base) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number, base);
  if (error != std::errc() || end != word.end() || number < 0) return std::nullopt;
  return number;
}

std::optional<std::string_view> lineAfter(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = takeUntil(text, '\n');
    if (line.size() > key.size() && line.starts_with(key) && isBlank(line[key.size()])) {
      return line.substr(key.size());
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> numberAfter(std::string_view text, std::string_view key) {
  std::optional<std::string_view> rest = lineAfter(text, key);
  return rest ? numberIn(takeWord(*rest)) : std::nullopt;
}

std::optional<Bytes> sizeAfter(std::string_view text, std::string_view key, Bytes unit) {
  const std::optional<std::int64_t> count = numberAfter(text, key);
  return count && *count <= kLargestKernelSize / unit ? std::optional(unit * *count) : std::nullopt;
}

std::optional<Bytes> limitIn(std::string_view word, std::string_view unlimited) {
  if (word == unlimited) return kUnlimited;
  const std::optional<std::int64_t> bytes = numberIn(word);
  return bytes ? std::optional(Bytes(*bytes)) : std::nullopt;
}

}  // namespace vmfit::linux
