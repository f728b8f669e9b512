#include "core/api/resize_reason.h"

#include <algorithm>

#include "core/api/enum_names.h"

namespace vmfit::api {

ResizeReason ResizeReason::named(std::string_view name) {
  if (name.empty()) return None;
  const auto& names = kNamesOf<Code>;
  const auto* found = std::find(names.begin() + Unknown + 1, names.end(), name);
  if (found != names.end()) return static_cast<Code>(found - names.begin());
  ResizeReason reason = Unknown;
  reason.unknownName_ = name;
  return reason;
}

std::string ResizeReason::name() const {
  return code_ == None || code_ == Unknown ? unknownName_ : std::string(nameOf(code_));
}

}  // namespace vmfit::api
