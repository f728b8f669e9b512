#pragma once

#include <string>

#include "query/explain/explanation.h"

namespace vmfit::explain {

/// One item of an Explanation's `items`, indented for a ListWriter.
std::string toJson(const Explanation& explanation);

}  // namespace vmfit::explain
