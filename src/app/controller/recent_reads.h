#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "app/controller/work_queue.h"
#include "core/resize/planner.h"

namespace vmfit::controller {

/// What the latest passes have left their VMs' objects as. The passes of a resize follow each other within
/// milliseconds, and between two of them one object changes. Thread-safe.
class RecentReads {
 public:
  using Clock = WorkQueue::Clock;

  struct Read {
    resize::Observed observed;
    Clock::time_point since;  ///< When all of it was last read from the API server.
  };

  /// A watch can fall silent without failing, so its word that nothing has changed is taken only this long.
  static constexpr std::chrono::seconds kLifetime{2};
  /// A sweep passes over all VMs.
  static constexpr std::size_t kMostKept = 64;

  /// Removes it, so that a pass that fails leaves nothing.
  std::optional<Read> take(const Key& key, Clock::time_point now);
  void keep(const Key& key, Read read, Clock::time_point now);

 private:
  std::mutex mutex_;
  std::map<Key, Read> reads_;
};

}  // namespace vmfit::controller
