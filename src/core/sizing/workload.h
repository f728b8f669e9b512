#pragma once

#include "core/api/workload.h"
#include "core/sizing/environment.h"
#include "core/sizing/kata/kata.h"

namespace vmfit::sizing {

/// VMs are, and pods of a Kata class.
bool isSizable(const api::Workload& workload, const Environment& env);

KataContext kataContextOf(std::string_view ns, const Environment& env);

Result<KataSizing> sizeKata(const api::PodTemplate& pod, std::string_view ns, const Environment& env);

}  // namespace vmfit::sizing
