#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace vmfit::sizing {

/// Why a VM gets no pod, or why its pod cannot be known.
struct Refusal {
  enum class Kind : std::uint8_t {
    Invalid,
    MissingObject,  ///< It names something that is not in the context.
    Unknowable,     ///< KubeVirt will look it up where vmfit does not.
  };

  std::string message;
  std::string fix;
  int line = 0;
  Kind kind = Kind::Invalid;
};

using Refusals = std::vector<Refusal>;

}  // namespace vmfit::sizing
