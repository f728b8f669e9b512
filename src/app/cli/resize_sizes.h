#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/resize/forecast.h"

// The sizes that `vmfit resize` is given, which a sign makes relative.
namespace vmfit::cli {

struct SizeFlag {
  std::int64_t amount = 0;
  bool relative = false;
};

struct SizeFlags {
  std::optional<SizeFlag> memory;
  std::optional<SizeFlag> sockets;
  std::optional<SizeFlag> overhead;
};

/// An empty text stands for a flag that was not given.
Result<SizeFlags> readSizeFlags(std::string_view memory, std::string_view sockets, std::string_view overhead);

/// A relative size counts from what the guest has, since the VM may ask for a size that it never got.
Result<resize::ResizeRequest> requestFor(const SizeFlags& sizes, const api::Workload& workload,
                                         const resize::Observed* running, const sizing::Environment& env);

}  // namespace vmfit::cli
