#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"

namespace vmfit::daemon {

/// 128 random bits, as 32 hexadecimal digits.
Result<std::string> newSecret();

/// Takes a time that says nothing of where the two differ. An empty secret matches nothing.
bool matchesSecret(std::string_view given, std::string_view secret);

}  // namespace vmfit::daemon
