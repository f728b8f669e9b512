#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "core/resize/forecast.h"
#include "io/kube/client.h"

namespace vmfit::cli {

/// Nothing unless the VM is running.
Result<std::optional<resize::Observed>> readRunning(kube::Client& client, const api::ObjectRef& vm);

struct AwaitedResize {
  const resize::Observed& before;
  api::VmSize from;
  api::VmSize size;
  std::string request;  ///< What the controller will call the edit.
  std::chrono::seconds timeLimit;
};

/// Tells of each step, and succeeds once the guest has the size.
Result<void> awaitResize(kube::Client& client, const AwaitedResize& awaited,
                         const std::function<void(std::string_view)>& tell);

}  // namespace vmfit::cli
