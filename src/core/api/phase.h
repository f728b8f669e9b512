#pragma once

#include <string_view>

#include "core/api/field.h"

namespace vmfit::api {

inline bool hasStatus(const Field& object) { return object["status"].isSet(); }

/// Of a pod or a VMI. Neither ever leaves these phases.
inline bool hasEnded(const Field& object) {
  const std::string_view phase = object["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

}  // namespace vmfit::api
