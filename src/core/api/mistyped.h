#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vmfit::api {

/// What is wrong with a type that is evidently meant as one that vmfit reads. Skipping such an object
/// like any other would hide a VM, or a limit on one.
std::optional<std::string> findMistypedType(std::string_view apiVersion, std::string_view kind);

}  // namespace vmfit::api
