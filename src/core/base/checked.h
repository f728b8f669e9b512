#pragma once

#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "core/base/result.h"

namespace vmfit {

/// Thrown by arithmetic on sizes, so that formulas read as formulas. `checked` turns it into an Error.
struct Overflow : std::overflow_error {
  Overflow() : std::overflow_error("the sizes add up to more than 8Ei, which Kubernetes cannot count") {}
};

constexpr std::int64_t checkedAdd(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw Overflow();
  return sum;
}

constexpr std::int64_t checkedMultiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw Overflow();
  return product;
}

/// Drops the fraction, as Go's int64() does.
constexpr std::int64_t checkedTruncate(double value) {
  const bool fits = value > -0x1p63 && value < 0x1p63;  // false for NaN too
  if (!fits) throw Overflow();
  return static_cast<std::int64_t>(value);
}

/// Runs one calculation over untrusted sizes.
template <typename Calculation>
auto checked(const Calculation& calculation) -> Result<decltype(calculation())> {
  try {
    if constexpr (std::is_void_v<decltype(calculation())>) {
      calculation();
      return {};
    } else {
      return calculation();
    }
  } catch (const Overflow& overflow) {
    return fail("{}", overflow.what());
  }
}

}  // namespace vmfit
