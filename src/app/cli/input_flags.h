#pragma once

#include <vector>

#include "app/cli/command.h"
#include "io/input/input_request.h"

namespace vmfit::cli {

/// The flags that all commands with workloads share.
std::vector<Flag> inputFlags(input::InputRequest& request);

}  // namespace vmfit::cli
