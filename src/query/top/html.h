#pragma once

#include <string>
#include <string_view>

#include "query/top/survey.h"

namespace vmfit::report::html {

/// The VMs, after their nodes or namespaces if they are grouped so.
std::string topPage(const fleet::Survey& survey, fleet::Grouping grouping, std::string_view toolVersion);

}  // namespace vmfit::report::html
