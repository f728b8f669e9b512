#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/result.h"

namespace vmfit::daemon {

/// A listening TCP socket, which the caller now owns.
struct Listener {
  int socket = -1;
  std::uint16_t port = 0;
};

/// See ServerOptions::address.
Result<Listener> listenOn(std::string_view address);

}  // namespace vmfit::daemon
