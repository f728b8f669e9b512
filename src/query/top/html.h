#pragma once

#include <string>
#include <string_view>

#include "query/top/survey.h"

namespace vmfit::top {

/// The VMs, after their nodes or namespaces if they are grouped so.
std::string topPage(const Survey& survey, Grouping grouping, std::string_view toolVersion);

}  // namespace vmfit::top
