#pragma once

#include <optional>
#include <string>

#include "core/base/amount.h"

namespace vmfit::render {

/// Whole Mi, rounded away from zero, keep a column narrow; the detail has the bytes. "-" where there is no
/// size.
inline std::string brief(std::optional<Bytes> size) {
  if (!size) return "-";
  if (size->isMultipleOf(1_Gi)) return human(*size);
  const std::int64_t rest = size->isMultipleOf(1_Mi) ? 0 : 1;
  return fmt::format("{}Mi", *size / 1_Mi + (*size < Bytes() ? -rest : rest));
}

inline std::string inGibibytes(double bytes) {
  return fmt::format("{:.1f}Gi", bytes / static_cast<double>((1_Gi).count()));
}

}  // namespace vmfit::render
