#pragma once

#include <string>
#include <vector>

namespace vmfit::sizing {

/// The newest patch of each series that vmfit knows, oldest first, and then "main".
std::vector<std::string> knownReleases();

}  // namespace vmfit::sizing
