#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vmfit::sizing {

/// The newest patch of each series that vmfit knows, oldest first, and then "main".
std::vector<std::string> knownReleases();

/// False for what is only a tag or a digest, such as "latest", and for the "v0.0.0" of an unstamped build.
bool isReleaseNumber(std::string_view name);

}  // namespace vmfit::sizing
