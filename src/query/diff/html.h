#pragma once

#include <string>
#include <string_view>

#include "query/diff/difference.h"

namespace vmfit::diff {

std::string diffPage(const Difference& difference, std::string_view toolVersion);

}  // namespace vmfit::diff
