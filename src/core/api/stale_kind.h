#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

namespace vmfit::api {

/// A kind whose changes are not reaching a Context, which holds what was last seen of it.
struct StaleKind {
  std::string_view kind;
  std::string why;      ///< "the watch of nodes is forbidden".
  bool listed = false;  ///< False if it has never been seen at all.
  bool hasObjects = false;
};

/// Null for a kind that is current.
inline const StaleKind* findStale(std::span<const StaleKind> stale, std::string_view kind) {
  const auto found = std::ranges::find(stale, kind, &StaleKind::kind);
  return found == stale.end() ? nullptr : &*found;
}

}  // namespace vmfit::api
