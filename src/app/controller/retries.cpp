#include "app/controller/retries.h"

#include <algorithm>

namespace vmfit::controller {
namespace {

constexpr Retries::Clock::duration kShortestPause = std::chrono::milliseconds(5);
constexpr Retries::Clock::duration kLongestPause = std::chrono::seconds(10);

}  // namespace

Retries::Next Retries::failed(const Key& key, bool conflict, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  Failing& failing = failing_.try_emplace(key, Failing{now}).first->second;
  failing.pause = std::clamp(failing.pause * 2, kShortestPause, kLongestPause);
  // By the clock and not by a count, because every change of the VM's objects brings a pass forward.
  const Clock::duration left = failing.since + releaseAfter_ - now;
  if (left > Clock::duration()) return {std::min(failing.pause, left)};
  return {failing.pause, !conflict};
}

void Retries::succeeded(const Key& key) {
  const std::scoped_lock lock(mutex_);
  failing_.erase(key);
}

void Retries::clear() {
  const std::scoped_lock lock(mutex_);
  failing_.clear();
}

}  // namespace vmfit::controller
