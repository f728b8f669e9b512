#pragma once

#include "plan/resize/forecast.h"

namespace vmfit::plan {

/// Adds warnings of what goes wrong once `workload` has become `edited`: at a migration, or at its next
/// start. Throws Overflow.
void warnOfAftermath(Forecast& forecast, const model::Workload& workload, const model::Vm& edited,
                     const sizing::Environment& env);

}  // namespace vmfit::plan
