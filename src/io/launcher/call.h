#pragma once

#include <chrono>
#include <stop_token>

#include "io/launcher/protocol.h"
#include "io/linux/cgroup.h"

namespace vmfit::launcher {

/// As long as virt-handler allows.
inline constexpr std::chrono::seconds kLauncherCallTime{20};

/// One call to the virt-launcher in this container. Its socket is found through the root folder of one of the
/// container's processes, by no link, and nothing is asked unless the one who listens is among them.
Result<LauncherReply> callLauncher(const linux::Cgroup& compute, const linux::Directory& proc,
                                   const LauncherRequest& request, const std::stop_token& stop,
                                   std::chrono::milliseconds timeLimit = kLauncherCallTime);

}  // namespace vmfit::launcher
