#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/api/limit_range.h"
#include "core/api/pod.h"

namespace vmfit::sizing {

/// A value that a LimitRange gave to a container that had none.
struct FilledDefault {
  const api::LimitRange* range = nullptr;
  std::string container;
  std::string resource;
  bool isLimit = false;
  Quantity value;
  /// A range with another default for the same value. Which of the two wins varies from pod to pod.
  const api::LimitRange* rival = nullptr;
};

/// For a pod that has its API defaults. Where ranges disagree, the first is taken.
std::vector<FilledDefault> applyLimitRangeDefaults(api::PodSpec& pod,
                                                   std::span<const api::LimitRange> ranges);

/// One reason for which the API server refuses a pod. It points into the ranges that it was made from.
struct LimitRangeBreach {
  enum class Kind : std::uint8_t { Min, Max, Ratio };

  const api::LimitRange* range = nullptr;
  api::LimitRange::Type type = api::LimitRange::Type::Container;
  std::string container;  ///< Empty for type Pod.
  std::string resource;
  Kind kind = Kind::Min;
  Quantity bound;
  std::optional<Quantity> request;
  std::optional<Quantity> limit;

  /// In the API server's words.
  std::string message() const;
};

/// For a pod that has all its defaults. Of breaches that differ only in their range, it gives the three
/// tightest: whatever meets those meets the rest, and a fix for each of a thousand would take their square.
std::vector<LimitRangeBreach> limitRangeBreaches(const api::PodSpec& pod,
                                                 std::span<const api::LimitRange> ranges);

/// The API server's test, in its floating point: 4030Mi over 1000Mi exceeds 4.03. Neither may be zero.
bool exceedsRatio(const Quantity& request, const Quantity& limit, const Quantity& ratio);

}  // namespace vmfit::sizing
