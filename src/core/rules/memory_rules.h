#pragma once

#include "core/rules/subject.h"

namespace vmfit::rules {

/// What the limit of `compute` lacks for a guest that has touched all its memory; zero if next to nothing.
Bytes limitShortfall(const sizing::VmSizing& sized);

/// `overhead-too-low`: whether the limit holds a guest that has touched all its memory.
void checkOverhead(Subject& subject);

/// "add 64Mi: set ...": the edit that raises the limit of `compute` by `missing`, or at least by `enough`,
/// and leaves the guest as it is.
std::string moreRoomFix(const Subject& subject, Bytes missing, Bytes enough);

/// `memlock-too-low`, `lock-padding` and `pinned-memory-overcommitted`.
void checkLockLimit(Subject& subject);

}  // namespace vmfit::rules
