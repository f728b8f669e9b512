#include "core/base/amount.h"

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "core/base/text.h"

namespace vmfit {
namespace {

std::optional<std::string> exactly(Bytes bytes) {
  constexpr std::array<std::pair<Bytes, std::string_view>, 5> kUnits{
      {{1024_Gi, "Ti"}, {1_Gi, "Gi"}, {1_Mi, "Mi"}, {1000_M, "G"}, {1_M, "M"}}};
  if (bytes.isZero()) return "0";
  for (const auto& [unit, suffix] : kUnits) {
    if (bytes.isMultipleOf(unit)) return fmt::format("{}{}", bytes / unit, suffix);
  }
  if (bytes >= 1_Mi || bytes <= 1_Mi * -1) return std::nullopt;
  return bytes.isMultipleOf(1_Ki) ? fmt::format("{}Ki", bytes / 1_Ki) : std::to_string(bytes.count());
}

std::string approximately(Bytes bytes) {
  return fmt::format("{:.2f}Mi", static_cast<double>(bytes.count()) / static_cast<double>((1_Mi).count()));
}

}  // namespace

std::string human(Bytes bytes) {
  const auto exact = exactly(bytes);
  return exact ? *exact : approximately(bytes);
}

std::string rounded(Bytes bytes) {
  constexpr std::size_t kShortEnough = 6;
  const auto exact = exactly(bytes);
  const bool hasUnit = bytes.isMultipleOf(1_Ki) || bytes.isMultipleOf(1_M);
  if (exact && hasUnit && exact->size() <= kShortEnough) return *exact;
  if (bytes < 1_Ki) return counted(bytes.count(), "byte");
  const auto in = [&](Bytes unit) {
    return static_cast<double>(bytes.count()) / static_cast<double>(unit.count());
  };
  if (bytes >= 1_Gi) return fmt::format("{}Gi", std::round(in(1_Gi) * 10) / 10);
  return bytes >= 1_Mi ? fmt::format("{:.0f}Mi", in(1_Mi)) : fmt::format("{:.0f}Ki", in(1_Ki));
}

std::string human(Millicores cpu) {
  return cpu.isMultipleOf(1000_m) ? std::to_string(cpu / 1000_m) : fmt::format("{}m", cpu.count());
}

std::string precise(Bytes bytes) {
  const auto exact = exactly(bytes);
  return exact ? *exact : fmt::format("{} ({})", bytes.count(), approximately(bytes));
}

}  // namespace vmfit
