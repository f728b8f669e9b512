#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "query/fit/fit.h"

namespace vmfit::fit {

using Probe = std::function<std::optional<rules::Finding>(std::int64_t, rules::Wording)>;

/// The largest number from 1 to `most` to which `probe` finds no obstacle. Those without one are taken to be
/// a range, which need not start at 1: a LimitRange or a preference can ask for a least size. The search
/// starts from `guess`.
Bound<std::int64_t> largestThatFits(std::int64_t guess, std::int64_t most, const Probe& probe);

}  // namespace vmfit::fit
