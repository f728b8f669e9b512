#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "core/api/workload.h"
#include "core/sizing/environment.h"

namespace vmfit::cluster {

/// Some workloads, and the cluster around them.
struct WorkloadSet {
  const sizing::Environment& env;
  std::span<const api::Workload* const> sizable;   ///< In input order. They share quotas.
  std::span<const api::Workload* const> selected;  ///< Those of them that the question is about.
};

/// Calls `work` once for each index below `count`, in any order and on any threads.
using ForEach = std::function<void(std::size_t count, const std::function<void(std::size_t)>& work)>;

inline void oneByOne(std::size_t count, const std::function<void(std::size_t)>& work) {
  for (std::size_t i = 0; i < count; ++i) work(i);
}

}  // namespace vmfit::cluster
