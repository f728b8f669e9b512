#pragma once

#include <optional>

#include "core/api/field.h"

namespace vmfit::api {

/// The owner reference that is marked as the object's controller. The API server allows only one.
inline std::optional<Field> controllerOf(const Field& object) {
  for (const Field owner : object["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].isTrue()) return owner;
  }
  return std::nullopt;
}

inline std::optional<Field> controllerOf(const Field& object, std::string_view kind) {
  const std::optional<Field> owner = controllerOf(object);
  return owner && (*owner)["kind"].text() == kind ? owner : std::nullopt;
}

inline std::optional<Field> controllingVmiOf(const Field& pod) {
  return controllerOf(pod, "VirtualMachineInstance");
}

}  // namespace vmfit::api
