#pragma once

#include <algorithm>
#include <string_view>

namespace vmfit {

/// Returns what comes before the first separator, or all, and leaves in `text` what follows.
inline std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

}  // namespace vmfit
