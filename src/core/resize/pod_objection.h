#pragma once

#include <optional>

#include "core/resize/obstacle.h"

namespace vmfit::resize {

/// Why the API server would refuse `pod`, as a change of `replaced` if that is given, and else as one more
/// pod. `running` is the VM's present pod, which a quota that states no use is charged with. Throws Overflow.
std::optional<Obstacle> objectToPod(const api::PodSpec& pod, const api::PodSpec* replaced,
                                    const api::PodSpec* running, const api::NamespaceContext& ns);

}  // namespace vmfit::resize
