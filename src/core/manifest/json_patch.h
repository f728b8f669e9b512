#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/quantity.h"
#include "core/manifest/value.h"

namespace vmfit::manifest {

/// Edits to one object, as a JSON Patch (RFC 6902) that always applies to it: missing or null parents are
/// created, and an edit that changes nothing, or names an item past a list's end, is left out.
class JsonPatch {
 public:
  /// Keys as they are, unescaped: {"metadata", "annotations", "vmfit.io/ledger"}. Never empty. An index
  /// counts the items of the original list.
  using Path = std::vector<std::string>;

  struct Edit {
    enum class Kind : std::uint8_t { Keep, Set, Remove };

    std::string key;
    Kind kind = Kind::Keep;
    std::string json;
    std::vector<Edit> children;
  };

  explicit JsonPatch(const Value& original) : original_(&original) {}

  void set(const Path& path, std::string_view text);
  void set(const Path& path, const Quantity& quantity) { set(path, quantity.str()); }
  /// For numbers, booleans, lists and maps.
  void setJson(const Path& path, std::string json);
  void remove(const Path& path);

  std::string toJson() const;

 private:
  Edit& replace(const Path& path, Edit::Kind kind);

  const Value* original_;
  Edit root_;
};

}  // namespace vmfit::manifest
