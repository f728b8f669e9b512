#pragma once

#include <string_view>

#include "core/cluster/workload_set.h"
#include "io/console/progress.h"
#include "io/input/loaded_input.h"
#include "io/parallel/in_order.h"

namespace vmfit::cli {

inline cluster::WorkloadSet workloadSetOf(const input::LoadedInput& loaded) {
  return {loaded.env, loaded.sizable, loaded.workloads};
}

/// `doing` names the work in the progress line.
inline cluster::ForEach onAllCores(std::string_view doing) {
  return [doing](std::size_t count, const std::function<void(std::size_t)>& work) {
    parallel::forEachInOrder(
        count,
        [&](std::size_t i) {
          work(i);
          return i + 1;
        },
        [&](std::size_t done) { console::showProgress(doing, done, count); });
  };
}

}  // namespace vmfit::cli
