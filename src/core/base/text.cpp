#include "core/base/text.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <vector>

#include <fmt/core.h>

namespace vmfit {
namespace {

/// Which letters occur, in either case.
std::uint32_t lettersOf(std::string_view text) {
  std::uint32_t letters = 0;
  for (const char c : text) letters |= 1U << (static_cast<unsigned char>(c) & 31U);
  return letters;
}

/// Whether the edit distance may be below `bound`. Far cheaper than the distance, which matters because
/// every field of every pod is held against some names.
bool mayBeWithin(std::string_view a, std::string_view b, std::size_t bound) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) >= bound) return false;
  const std::uint32_t inA = lettersOf(a);
  const std::uint32_t inB = lettersOf(b);
  return static_cast<std::size_t>(std::max(std::popcount(inA & ~inB), std::popcount(inB & ~inA))) < bound;
}

/// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> twoAbove(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    twoAbove.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], twoAbove[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<CodePoint> decodeUtf8(std::string_view text) {
  const std::uint32_t lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return CodePoint{lead, 1};
  if (lead < 0xc2 || lead > 0xf4) return std::nullopt;
  const std::size_t size = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (text.size() < size) return std::nullopt;
  std::uint32_t value = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    const std::uint32_t bits = static_cast<unsigned char>(next);
    if ((bits & 0xc0U) != 0x80) return std::nullopt;
    value = value << 6U | (bits & 0x3fU);
  }
  const bool overlong = (size == 3 && value < 0x800) || (size == 4 && value < 0x10000);
  if (overlong || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return std::nullopt;
  return CodePoint{value, size};
}

bool isInvisibleControl(std::uint32_t c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> wordsOf(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) {
    const auto word = list.substr(0, list.find_first_of(", \t\r\n"));
    if (!word.empty()) words.push_back(word);
    list.remove_prefix(std::min(word.size() + 1, list.size()));
  }
  return words;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const auto& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view nearest(std::string_view name, std::span<const std::string_view> known) {
  constexpr std::size_t kLongestName = 128;
  if (name.size() > kLongestName) return {};

  std::string_view best;
  std::size_t bestDistance = std::clamp<std::size_t>(name.size() / 3, 1, 2) + 1;
  for (const auto candidate : known) {
    if (!mayBeWithin(name, candidate, bestDistance)) continue;
    const auto distance = editDistance(lowercase(name), lowercase(candidate));
    if (distance < bestDistance) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best;
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const auto decoded = decodeUtf8(text);
    const std::size_t size = decoded ? decoded->size : 1;
    if (decoded && !isInvisibleControl(decoded->value)) {
      safe += text.substr(0, size);
    } else if (size == 1) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      safe += fmt::format("\\u{:04x}", decoded->value);
    }
    text.remove_prefix(size);
  }
  return safe;
}

}  // namespace vmfit
