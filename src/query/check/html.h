#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/api/workload.h"
#include "core/sizing/environment.h"
#include "query/check/output.h"

namespace vmfit::check {

/// Each finding with the sizes of its workload. `workloads` and `env` must outlive the report.
std::unique_ptr<CheckReport> checkPage(std::span<const api::Workload* const> workloads,
                                       const sizing::Environment& env, std::string_view toolVersion);

}  // namespace vmfit::check
