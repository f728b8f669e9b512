#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace vmfit::manifest {

/// One value of a parsed document. Values and their text belong to the document, and never change.
struct Value {
  enum class Type : std::uint8_t { Null, Bool, Number, String, List, Map };

  Type type = Type::Null;
  int line = 0;          ///< From 1. For a member of a map, the line of its key.
  std::string_view key;  ///< Set on the members of a map, where it is unique.
  /// A scalar as kubectl would send it: "true" for `yes`, "8" for `010`, a string without its quotes.
  std::string_view text;
  std::span<const Value> children;

  /// The member of a map with this key, or null.
  const Value* find(std::string_view name) const;
  /// The text of that member if it is a string, else empty.
  std::string_view stringAt(std::string_view name) const;
};

/// "a string", "a map": for error messages.
std::string_view describe(Value::Type type);

}  // namespace vmfit::manifest
