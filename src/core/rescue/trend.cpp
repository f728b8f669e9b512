#include "core/rescue/trend.h"

#include <algorithm>

namespace vmfit::rescue {
namespace {

constexpr std::size_t kTrendPoints = 4;
constexpr std::chrono::milliseconds kShortestTrendInterval{1500};
/// Time for the controller and the kubelet, on a bad day.
constexpr std::chrono::seconds kLookAhead{30};

}  // namespace

void Trend::note(Time time, Bytes use) {
  if (!points_.empty() && time - points_.back().time < kShortestTrendInterval) return;
  if (points_.size() == kTrendPoints) points_.erase(points_.begin());
  points_.push_back({time, use});
}

Bytes Trend::perSecond() const {
  if (points_.size() < kTrendPoints) return {};
  const auto rateUpTo = [this](std::size_t end) {
    const auto span =
        std::chrono::floor<std::chrono::milliseconds>(points_[end].time - points_[end - 1].time);
    return (points_[end].use - points_[end - 1].use) * 1000 / span.count();
  };
  return std::max(std::min({rateUpTo(1), rateUpTo(2), rateUpTo(3)}), Bytes());
}

Bytes thresholdUnder(Bytes limit, Bytes threshold) { return std::min(threshold, limit / 5); }

bool isShort(const api::Shortage& measured, Bytes threshold) {
  return measured.room() - measured.perSecond * kLookAhead.count() <
         thresholdUnder(measured.limit, threshold);
}

}  // namespace vmfit::rescue
