#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/input/loaded_input.h"

// What `fit` can be told on the command line in place of a manifest.
namespace vmfit::cli {

struct GivenSizes {
  std::string instancetype;
  std::string guest;
  std::string vcpus;
  std::vector<std::string> quota;  ///< Each like "requests.memory=64Gi,pods=10".
  std::vector<std::string> nodes;  ///< Each a name, or "memory=256Gi,cpu=64".
  bool free = false;
};

/// The VM that --instancetype, --guest and --vcpus describe, without a namespace; nothing if none is given.
Result<std::optional<api::Workload>> imaginedVm(const GivenSizes& given);

/// Puts the quota and the nodes into the loaded context.
Result<void> applyGivenSizes(const GivenSizes& given, input::LoadedInput& loaded);

}  // namespace vmfit::cli
