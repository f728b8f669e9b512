#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <sched.h>

namespace vmfit::parallel {

/// The cores that this process may use, up to a number beyond which the serial parts set the pace.
inline std::size_t usableCores() {
  constexpr int kMostCores = 8;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<std::size_t>(std::clamp(CPU_COUNT(&cores), 1, kMostCores));
}

/// `consume(work(task))` for each task until `produce()` returns an empty optional. Only `work` runs on
/// several threads at once, and `consume` sees the tasks' order. The first exception is rethrown here.
template <typename Produce, typename Work, typename Consume>
void processInOrder(Produce produce, Work work, Consume consume, std::size_t threads = usableCores()) {
  std::deque<std::future<decltype(work(*produce()))>> pending;
  const auto consumeOldest = [&] {
    consume(pending.front().get());
    pending.pop_front();
  };
  while (auto task = produce()) {
    // The first task runs on this thread, so that a small input pays for no other.
    const auto policy = pending.empty() || threads == 1 ? std::launch::deferred : std::launch::async;
    pending.push_back(std::async(policy, std::ref(work), std::move(*task)));
    if (pending.size() > threads) consumeOldest();
  }
  while (!pending.empty()) consumeOldest();
}

/// `consume(work(index))` for each index below `count`, likewise.
template <typename Work, typename Consume>
void forEachInOrder(std::size_t count, Work work, Consume consume, std::size_t threads = usableCores()) {
  constexpr std::size_t kBatch = 256;  // enough work to be worth a thread
  using Outputs = std::vector<std::invoke_result_t<Work&, std::size_t>>;
  std::size_t next = 0;
  processInOrder(
      [&] { return next < count ? std::optional(std::exchange(next, next + kBatch)) : std::nullopt; },
      [&](std::size_t first) {
        Outputs outputs;
        outputs.reserve(kBatch);
        for (auto i = first; i < std::min(first + kBatch, count); ++i) outputs.push_back(work(i));
        return outputs;
      },
      [&](Outputs&& outputs) {
        for (auto& output : outputs) consume(std::move(output));
      },
      threads);
}

}  // namespace vmfit::parallel
