#pragma once

#include <optional>

#include "core/resize/obstacle.h"

namespace vmfit::plan {

/// Why the API server would refuse `pod`, as a change of `replaced` if that is given, and else as one more
/// pod. `running` is the VM's present pod, which a quota that states no use is charged with. Throws Overflow.
std::optional<Cause> objectToPod(const model::PodSpec& pod, const model::PodSpec* replaced,
                                 const model::PodSpec* running, const model::NamespaceContext& ns);

}  // namespace vmfit::plan
