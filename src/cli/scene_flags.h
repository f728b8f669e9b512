#pragma once

#include <vector>

#include "cli/command.h"
#include "cli/input_request.h"

namespace vmfit::cli {

/// The flags that all commands with workloads share.
std::vector<Flag> inputFlags(SceneFlags& request);

}  // namespace vmfit::cli
