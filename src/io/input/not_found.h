#pragma once

#include <vector>

#include "io/input/loaded_input.h"

// What was asked for, and is not in the input.
namespace vmfit::input {

/// Adds a problem for each name and each parameter in the flags that none of the inputs has.
void reportMissing(LoadedInput& loaded, const InputRequest& flags,
                   const std::vector<const LoadedInput*>& searched);

/// Says on standard error that there is no workload, and what there was instead.
void printNothingFound(const LoadedInput& loaded);

}  // namespace vmfit::input
