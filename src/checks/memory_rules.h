#pragma once

#include "checks/subject.h"

namespace vmfit::checks {

/// `overhead-too-low`: whether the limit holds a guest that has touched all its memory.
void checkOverhead(Subject& subject);

/// `memlock-too-low`, `lock-padding` and `pinned-memory-overcommitted`.
void checkLockLimit(Subject& subject);

}  // namespace vmfit::checks
