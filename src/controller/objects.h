#pragma once

#include <optional>
#include <span>

#include "controller/work_queue.h"
#include "kube/client.h"
#include "plan/resize/planner.h"

// Reads and writes the objects of one VM. Each write fails if its object has changed since it was read, and
// else puts the result into `observed`.
namespace vmfit::controller {

/// Nothing if there is no such VMI.
kube::Reply<std::optional<plan::Observed>> observe(kube::Client& client, const Key& key,
                                                   std::span<const std::string> pods,
                                                   const std::stop_token& stop);

kube::Reply<void> write(kube::Client& client, plan::Observed& observed, const plan::ResizeStep& step,
                        const std::stop_token& stop);

}  // namespace vmfit::controller
