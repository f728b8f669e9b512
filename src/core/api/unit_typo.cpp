#include "core/api/unit_typo.h"

namespace vmfit::api {

std::optional<std::string> likelyMeantMemory(std::string_view written, const Quantity& size) {
  if (size.isZero() || size > Quantity(1024_Gi * 1024)) return std::nullopt;
  const auto number = written.substr(0, written.find_first_not_of("+.0123456789"));
  const auto suffix = written.substr(number.size());
  const Bytes bytes = size.bytes();

  if (bytes < 1_M && suffix == "m") return fmt::format("{}Mi", number);
  // No guest is as small as 64Mi, so a bare number up to there counts gibibytes.
  if (bytes < 1_M && suffix.empty()) return fmt::format("{}{}", number, bytes.count() <= 64 ? "Gi" : "Mi");
  if (!size.isWhole()) return fmt::format("{}Mi", bytes.roundedUp(1_Mi) / 1_Mi);
  // 1024M and 4096M are binary habits with a decimal unit. 500M, 2000M and 8G are taken at their word.
  const bool binaryHabit = suffix == "M" && bytes.isMultipleOf(256_M) && !bytes.isMultipleOf(1000_M);
  if (binaryHabit) return fmt::format("{}Mi", number);
  return std::nullopt;
}

}  // namespace vmfit::api
