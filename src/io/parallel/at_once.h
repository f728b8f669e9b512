#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "io/console/progress.h"

namespace vmfit::parallel {

/// `request(i)` for each i below `count`, at most `width` at a time. For work that waits on a network: unlike
/// with `forEachInOrder`, a slow one holds up no other.
inline void requestAtOnce(std::string_view doing, std::size_t count, std::size_t width,
                          const std::function<void(std::size_t)>& request) {
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  std::vector<std::jthread> threads(std::min(count, width));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = next++; i < count; i = next++) {
        request(i);
        console::showProgress(doing, ++done, count);
      }
    });
  }
}

}  // namespace vmfit::parallel
