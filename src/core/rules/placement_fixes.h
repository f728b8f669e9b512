#pragma once

#include "core/cluster/scheduler/survey.h"
#include "core/rules/subject.h"

namespace vmfit::rules {

/// What would let a pod past the first thing that keeps it off the nearest node.
Fix placementFix(const Subject& subject, const RequiredPod& required, const cluster::Survey& survey,
                 const cluster::NodeState& nodes);

}  // namespace vmfit::rules
