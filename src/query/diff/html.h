#pragma once

#include <string>
#include <string_view>

#include "query/diff/difference.h"

namespace vmfit::report::html {

std::string diffPage(const whatif::Difference& difference, std::string_view toolVersion);

}  // namespace vmfit::report::html
