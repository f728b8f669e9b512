#pragma once

#include "core/rules/subject.h"

namespace vmfit::rules {

/// Every rule, for every phase of a sized VM's life. Throws Overflow.
void checkVm(Subject& subject);

}  // namespace vmfit::rules
