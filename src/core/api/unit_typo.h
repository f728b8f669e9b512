#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/quantity.h"

namespace vmfit::api {

/// What the author of an odd memory size probably meant: 4096Mi for "4096M", 2048Mi for "2048",
/// 512Mi for "512m", 31949Mi for "31.2Gi". Nothing for a size that looks deliberate.
std::optional<std::string> likelyMeantMemory(std::string_view written, const Quantity& size);

}  // namespace vmfit::api
