#pragma once

#include "core/rules/check.h"

// What a finding means for its workload. `diff`, `fit` and `why` all ask here, so that they agree.
namespace vmfit::rules {

/// Whether it keeps the first pod from being made, scheduled or booted. The finding is one of the verdict's.
bool blocksStart(const Finding& finding, const CheckedWorkload& verdict);

/// Whether the workload starts, and can be OOM-killed once it uses its memory.
bool risksOomKill(const Finding& finding);

}  // namespace vmfit::rules
