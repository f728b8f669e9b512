#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/amount.h"
#include "core/base/result.h"

namespace vmfit {

/// A Kubernetes resource quantity: exact to 10^-9, and at most 2^63 - 1 in magnitude.
/// Quantities compare by value, whatever their spelling. Arithmetic throws Overflow.
class Quantity {
 public:
  enum class Format : std::uint8_t { Decimal, Binary, Exponent };

  Quantity() = default;
  Quantity(Bytes bytes);     // NOLINT(google-explicit-constructor): lossless
  Quantity(Millicores cpu);  // NOLINT(google-explicit-constructor): lossless

  static Quantity of(std::int64_t whole, Format format = Format::Decimal);
  static Quantity ofMilli(std::int64_t thousandths, Format format = Format::Decimal);

  /// Accepts what the API server accepts, except magnitudes of 2^63 and more, which it caps or wraps.
  static Result<Quantity> parse(std::string_view text);

  /// These round away from zero, as Kubernetes does.
  std::int64_t value() const;
  std::int64_t milliValue() const;
  Bytes bytes() const { return Bytes(value()); }
  Millicores millicores() const { return Millicores(milliValue()); }
  /// As a pod stores it.
  Quantity roundedUpToMilli() const;

  bool isZero() const { return whole_ == 0 && nanos_ == 0; }
  bool isNegative() const { return whole_ < 0 || nanos_ < 0; }
  bool isWhole() const { return nanos_ == 0; }
  Format format() const { return format_; }

  /// The canonical spelling, as in the API server's messages.
  std::string str() const;

  /// A sum keeps the format of its first term that is not zero.
  Quantity operator+(const Quantity& other) const;
  Quantity operator-(const Quantity& other) const { return *this + other * -1; }
  Quantity operator*(std::int64_t factor) const;
  Quantity& operator+=(const Quantity& other) { return *this = *this + other; }

  bool operator==(const Quantity& other) const { return nano() == other.nano(); }
  std::strong_ordering operator<=>(const Quantity& other) const { return nano() <=> other.nano(); }

 private:
  using Wide = __int128_t;
  static constexpr std::int64_t kNanosInOne = 1'000'000'000;

  Quantity(Wide nano, Format format);
  Wide nano() const { return Wide{whole_} * kNanosInOne + nanos_; }

  std::int64_t whole_ = 0;
  std::int32_t nanos_ = 0;  // has the sign of the whole value
  Format format_ = Format::Decimal;
};

}  // namespace vmfit

template <>
struct fmt::formatter<vmfit::Quantity> : fmt::formatter<fmt::string_view> {
  auto format(const vmfit::Quantity& quantity, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(quantity.str(), context);
  }
};
