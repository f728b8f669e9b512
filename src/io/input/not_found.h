#pragma once

#include <vector>

#include "io/input/loaded_input.h"

// What was asked for, and is not in a scene.
namespace vmfit::cli {

/// Adds a problem for each name and each parameter in the flags that none of the scenes has.
void reportMissing(Scene& scene, const SceneFlags& flags, const std::vector<const Scene*>& searched);

/// Says on standard error that there is no workload, and what there was instead.
void printNothingFound(const Scene& scene);

}  // namespace vmfit::cli
