#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <tuple>

#include "io/kube/resource.h"

namespace vmfit::controller {

/// Names a VM, its VMI and its InstanceRecord.
using kube::Key;

/// Keys that are to be looked at. Each waits at most once, and is never given to two workers at a time.
/// Thread-safe.
class WorkQueue {
 public:
  using Clock = std::chrono::steady_clock;
  /// A sweep over all VMs does not keep a resize waiting.
  enum class Priority : std::uint8_t { Resize, Sweep };

  /// A key that waits already keeps the earlier time and the higher priority.
  void add(const Key& key, Priority priority = Priority::Resize, Clock::duration delay = {});
  /// Blocks; nothing once `stop` is requested. `done` must follow.
  std::optional<Key> take(const std::stop_token& stop);
  void done(const Key& key);
  std::size_t size() const;

 private:
  using Slot = std::tuple<Priority, Clock::time_point, Key>;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t changes_ = 0;
  std::set<Slot> slots_;
  std::map<Key, std::set<Slot>::iterator> waiting_;
  std::set<Key> taken_;
};

}  // namespace vmfit::controller
