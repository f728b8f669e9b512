#pragma once

#include <chrono>
#include <vector>

#include "core/api/rescue.h"

// The agent's part of a rescue: measurements, to whether a container is running out of memory.
namespace vmfit::rescue {

/// How fast a container's use is growing.
class Trend {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void note(Time time, Bytes use);
  /// The slowest of the last three intervals, each of about two seconds: a single jump is no trend.
  Bytes perSecond() const;

 private:
  struct Point {
    Time time;
    Bytes use;
  };

  std::vector<Point> points_;
};

/// A helper's whole limit may be below the administrator's threshold, so no more than a fifth of it counts.
Bytes thresholdUnder(Bytes limit, Bytes threshold);

/// Whether the room is under the threshold, or at this rate will be within half a minute.
bool isShort(const api::Shortage& measured, Bytes threshold);

}  // namespace vmfit::rescue
