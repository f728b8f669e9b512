#include "io/kube/decoding.h"

#include <optional>
#include <string>

namespace vmfit::kube {
namespace {

/// Nothing if no value is too deep.
std::optional<std::string> withoutDeepValues(std::string_view json) {
  std::string kept;
  std::size_t depth = 0;
  bool pruned = false;
  bool quoted = false;
  bool escaped = false;
  for (const char c : json) {
    if (!quoted && (c == '{' || c == '[') && depth++ == manifest::kMostDepth) {
      kept += "null";
      pruned = true;
    }
    if (depth <= manifest::kMostDepth) kept += c;
    if (!quoted && (c == '}' || c == ']') && depth > 0) --depth;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = quoted && c == '\\' && !escaped;
  }
  return pruned ? std::optional(std::move(kept)) : std::nullopt;
}

}  // namespace

Result<manifest::Document> decodeObjects(std::string_view json, const manifest::ParseOptions& limits) {
  Result<manifest::Document> whole = manifest::parseJson(json, limits);
  if (whole) return whole;
  const std::optional<std::string> shallow = withoutDeepValues(json);
  return shallow ? manifest::parseJson(*shallow, limits) : std::move(whole);
}

}  // namespace vmfit::kube
