#include "core/base/quantity.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include <fmt/format.h>

#include "core/base/text.h"

namespace vmfit {
namespace {

using Wide = __int128_t;
using Format = Quantity::Format;

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kLongestText = 128;
constexpr std::array<std::string_view, 7> kBinarySuffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr std::array<std::string_view, 10> kDecimalSuffixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};

struct Scale {
  Format format;
  std::int64_t powerOfTen = 0;
  std::int64_t powerOf1024 = 0;
};

std::optional<Scale> scaleOf(std::string_view suffix) {
  if (const auto* at = std::ranges::find(kDecimalSuffixes, suffix); at != kDecimalSuffixes.end()) {
    return Scale{.format = Format::Decimal, .powerOfTen = 3 * (at - kDecimalSuffixes.begin()) - 9};
  }
  if (const auto* at = std::ranges::find(kBinarySuffixes, suffix); at != kBinarySuffixes.end()) {
    return Scale{.format = Format::Binary, .powerOf1024 = at - kBinarySuffixes.begin()};
  }
  if (!suffix.starts_with('e') && !suffix.starts_with('E')) return std::nullopt;
  suffix.remove_prefix(suffix.substr(1).starts_with('+') && !suffix.substr(1).starts_with("+-") ? 2 : 1);
  std::int32_t exponent = 0;
  const auto [end, problem] = std::from_chars(suffix.begin(), suffix.end(), exponent);
  if (problem != std::errc() || end != suffix.end()) return std::nullopt;
  return Scale{.format = Format::Exponent, .powerOfTen = exponent};
}

std::string_view takeDigits(std::string_view& text) {
  const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

void multiplyBy1024(std::string& digits) {
  int carry = 0;
  for (std::size_t i = digits.size(); i-- > 0;) {
    carry += (digits[i] - '0') * 1024;
    digits[i] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  if (carry > 0) digits.insert(0, std::to_string(carry));
}

/// digits × 10^shift, rounded up; nothing if that is above `ceiling`.
std::optional<Wide> shifted(std::string_view digits, std::int64_t shift, Wide ceiling) {
  const auto size = static_cast<std::int64_t>(digits.size());
  const auto kept = static_cast<std::size_t>(std::clamp<std::int64_t>(size + shift, 0, size));
  Wide value = 0;
  for (const char digit : digits.substr(0, kept)) {
    value = value * 10 + (digit - '0');
    if (value > ceiling) return std::nullopt;
  }
  if (digits.find_first_not_of('0', kept) != std::string_view::npos) ++value;
  for (; shift > 0 && value != 0 && value <= ceiling; --shift) value *= 10;
  return value <= ceiling ? std::optional(value) : std::nullopt;
}

/// What someone who wrote "GB", "gi" or " Gi" meant.
std::string_view likelySuffix(std::string_view suffix) {
  const std::string written = lowercase(trimmed(suffix));
  for (const auto binary : kBinarySuffixes) {
    const std::string name = lowercase(binary);
    if (name.empty()) continue;
    const std::string letter = name.substr(0, 1);
    if (written == name || written == name + "b" || written == letter + "b" || written == letter)
      return binary;
  }
  return {};
}

Wide divideAwayFromZero(Wide value, Wide divisor) {
  return (value + (value < 0 ? 1 - divisor : divisor - 1)) / divisor;
}

std::int64_t narrow(Wide value) {
  if (value > kLargest || value < -kLargest) throw Overflow();
  return static_cast<std::int64_t>(value);
}

}  // namespace

Quantity::Quantity(Wide nano, Format format)
    : whole_(narrow(nano / kNanosInOne)),
      nanos_(static_cast<std::int32_t>(nano - Wide{whole_} * kNanosInOne)),
      format_(format) {}

Quantity::Quantity(Bytes bytes)
    : whole_(bytes.count()),
      format_(bytes.isMultipleOf(1_M) && !bytes.isMultipleOf(1_Mi) ? Format::Decimal : Format::Binary) {}

Quantity::Quantity(Millicores cpu) : Quantity(ofMilli(cpu.count())) {}

Quantity Quantity::of(std::int64_t whole, Format format) { return {Wide{whole} * kNanosInOne, format}; }

Quantity Quantity::ofMilli(std::int64_t thousandths, Format format) {
  return {Wide{thousandths} * 1'000'000, format};
}

Result<Quantity> Quantity::parse(std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return fail("an empty text is not a quantity");
  if (text.size() > kLongestText) return fail("a quantity has at most {} characters", kLongestText);

  std::string_view rest = text;
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  std::string digits(takeDigits(rest));
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = takeDigits(rest);
    digits += fraction;
  }

  const auto scale = scaleOf(rest);
  if (!scale) {
    const auto likely = likelySuffix(rest);
    if (likely.empty() || digits.empty()) return fail("\"{}\" is not a quantity such as 4Gi or 500m", text);
    return fail("\"{}\" is not a quantity; did you mean {}{}?", text,
                text.substr(0, text.size() - rest.size()), likely);
  }
  for (std::int64_t i = 0; i < scale->powerOf1024; ++i) multiplyBy1024(digits);
  const auto shift = scale->powerOfTen + 9 - static_cast<std::int64_t>(fraction.size());
  const auto nano = shifted(digits, shift, Wide{kLargest} * kNanosInOne);
  if (!nano) return fail("\"{}\" overflows: a quantity must be below 8Ei", text);
  return Quantity(negative ? -*nano : *nano, scale->format);
}

std::int64_t Quantity::value() const {
  return isWhole() ? whole_ : narrow(divideAwayFromZero(nano(), kNanosInOne));
}

std::int64_t Quantity::milliValue() const {
  return narrow(Wide{whole_} * 1000 + divideAwayFromZero(nanos_, 1'000'000));
}

Quantity Quantity::roundedUpToMilli() const {
  if (nanos_ % 1'000'000 == 0) return *this;
  return {divideAwayFromZero(nano(), 1'000'000) * 1'000'000, format_};
}

std::string Quantity::str() const {
  if (isZero()) return "0";
  if (format_ == Format::Binary && isWhole() && (whole_ >= 1024 || whole_ <= -1024)) {
    std::int64_t mantissa = whole_;
    std::size_t suffix = 0;
    for (; mantissa % 1024 == 0; mantissa /= 1024) ++suffix;
    return fmt::format("{}{}", mantissa, kBinarySuffixes.at(suffix));
  }
  Wide mantissa = nano();
  std::size_t suffix = 0;
  for (; mantissa % 1000 == 0; mantissa /= 1000) ++suffix;
  const int exponent = 3 * static_cast<int>(suffix) - 9;
  if (format_ == Format::Exponent && exponent != 0) return fmt::format("{}e{}", mantissa, exponent);
  return fmt::format("{}{}", mantissa, kDecimalSuffixes.at(suffix));
}

Quantity Quantity::operator+(const Quantity& other) const {
  const Format format = isZero() ? other.format_ : format_;
  if (!isWhole() || !other.isWhole()) return {nano() + other.nano(), format};
  Quantity sum;  // spares the common case a 128-bit division
  sum.whole_ = checkedAdd(whole_, other.whole_);
  sum.format_ = format;
  return sum;
}

Quantity Quantity::operator*(std::int64_t factor) const {
  return {Wide{checkedMultiply(whole_, factor)} * kNanosInOne + Wide{nanos_} * factor, format_};
}

}  // namespace vmfit
