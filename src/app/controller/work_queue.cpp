#include "app/controller/work_queue.h"

#include <algorithm>

namespace vmfit::controller {

void WorkQueue::add(const Key& key, Priority priority, Clock::duration delay) {
  const std::scoped_lock lock(mutex_);
  Clock::time_point due = Clock::now() + delay;
  if (const auto found = waiting_.find(key); found != waiting_.end()) {
    priority = std::min(priority, std::get<Priority>(*found->second));
    due = std::min(due, std::get<Clock::time_point>(*found->second));
    slots_.erase(found->second);
  }
  waiting_[key] = slots_.emplace(priority, due, key).first;
  ++changes_;
  changed_.notify_all();
}

std::optional<Key> WorkQueue::take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Clock::time_point now = Clock::now();
    Clock::time_point next = now + std::chrono::hours(1);
    for (const Priority priority : {Priority::Resize, Priority::Sweep}) {
      auto slot = slots_.lower_bound({priority, Clock::time_point::min(), {}});
      while (slot != slots_.end() && taken_.contains(std::get<Key>(*slot))) ++slot;
      if (slot == slots_.end()) continue;
      next = std::min(next, std::get<Clock::time_point>(*slot));
      if (next > now) continue;
      Key key = std::get<Key>(slots_.extract(slot).value());
      waiting_.erase(key);
      taken_.insert(key);
      return key;
    }
    changed_.wait_until(lock, stop, next, [&, seen = changes_] { return changes_ != seen; });
  }
  return std::nullopt;
}

void WorkQueue::done(const Key& key) {
  const std::scoped_lock lock(mutex_);
  taken_.erase(key);
  ++changes_;
  changed_.notify_all();
}

std::size_t WorkQueue::size() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.size();
}

}  // namespace vmfit::controller
