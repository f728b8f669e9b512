#pragma once

#include <optional>
#include <string_view>

#include "core/api/enum_names.h"
#include "core/api/field.h"
#include "core/base/timestamp.h"
#include "core/manifest/json.h"

// What the objects that vmfit stores have in common.
namespace vmfit::api {

inline constexpr std::string_view kStoredApiVersion = "vmfit.io/v1alpha1";

/// Leaves the object and its `metadata` open. An object that is still to be created has no `version`.
void beginStored(manifest::JsonWriter& json, std::string_view kind, std::string_view ns,
                 std::string_view name, std::string_view version);

/// The member of `metadata` by which an object is deleted with this VM or VMI.
void writeOwner(manifest::JsonWriter& json, std::string_view kind, std::string_view name,
                std::string_view uid);

std::optional<Timestamp> readTimestamp(const Field& field);

/// The enumerator whose name this is; the first where the field is absent.
template <typename Enum>
Enum readNamed(const Field& field) {
  return static_cast<Enum>(field.oneOf(kNamesOf<Enum>).value_or(0));
}

}  // namespace vmfit::api
