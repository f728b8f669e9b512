#pragma once

#include <string_view>
#include <vector>

#include "core/api/instancetype.h"

namespace vmfit::sizing {

/// The release of kubevirt/common-instancetypes whose sizes are built in.
inline constexpr std::string_view kCommonInstancetypesRelease = "v1.7.0";

const std::vector<api::Instancetype>& commonInstancetypes();
const std::vector<api::Preference>& commonPreferences();

}  // namespace vmfit::sizing
