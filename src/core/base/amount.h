#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include "core/base/checked.h"

namespace vmfit {

/// A whole number of one unit. Units do not mix, and arithmetic throws Overflow instead of wrapping.
template <typename Unit>
class Amount {
 public:
  constexpr Amount() = default;
  constexpr explicit Amount(std::int64_t count) : count_(count) {}

  constexpr std::int64_t count() const { return count_; }
  constexpr bool isZero() const { return count_ == 0; }
  constexpr bool isMultipleOf(Amount step) const { return count_ % step.count_ == 0; }

  /// For amounts that are not negative.
  constexpr Amount roundedDown(Amount step) const { return Amount(count_ - count_ % step.count_); }
  constexpr Amount roundedUp(Amount step) const {
    return isMultipleOf(step) ? *this : roundedDown(step) + step;
  }

  constexpr Amount operator+(Amount other) const { return Amount(checkedAdd(count_, other.count_)); }
  constexpr Amount operator-(Amount other) const { return *this + other * -1; }
  constexpr Amount operator*(std::int64_t factor) const { return Amount(checkedMultiply(count_, factor)); }
  constexpr Amount operator/(std::int64_t divisor) const { return Amount(count_ / divisor); }
  constexpr std::int64_t operator/(Amount divisor) const { return count_ / divisor.count_; }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
  constexpr auto operator<=>(const Amount&) const = default;

 private:
  std::int64_t count_ = 0;
};

using Bytes = Amount<struct ByteUnit>;
using Millicores = Amount<struct MillicoreUnit>;

constexpr Bytes operator""_k(unsigned long long n) { return Bytes(1000) * static_cast<std::int64_t>(n); }
constexpr Bytes operator""_M(unsigned long long n) { return 1000_k * static_cast<std::int64_t>(n); }
constexpr Bytes operator""_Ki(unsigned long long n) { return Bytes(1024) * static_cast<std::int64_t>(n); }
constexpr Bytes operator""_Mi(unsigned long long n) { return 1024_Ki * static_cast<std::int64_t>(n); }
constexpr Bytes operator""_Gi(unsigned long long n) { return 1024_Mi * static_cast<std::int64_t>(n); }
constexpr Millicores operator""_m(unsigned long long n) { return Millicores(static_cast<std::int64_t>(n)); }

/// For people: "8Gi", "276Mi" and "60M" are exact; a decimal point, as in "4575.22Mi", means rounded.
std::string human(Bytes bytes);
/// For sentences: "8Gi", "276Mi" or "60M" where that is short, and else rounded, as in "32.4Gi".
std::string rounded(Bytes bytes);
/// "2" or "250m".
std::string human(Millicores cpu);
/// Like `human`, with the byte count wherever that would round: "26101153793 (24892.00Mi)".
std::string precise(Bytes bytes);

}  // namespace vmfit

template <typename Unit>
struct fmt::formatter<vmfit::Amount<Unit>> : fmt::formatter<fmt::string_view> {
  auto format(vmfit::Amount<Unit> amount, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(vmfit::human(amount), context);
  }
};
