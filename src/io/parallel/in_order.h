#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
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

namespace detail {

template <typename Produce, typename Work, typename Consume>
class Pipeline {
 public:
  Pipeline(Produce& produce, Work& work, Consume& consume, std::size_t threads)
      : produce_(produce), work_(work), consume_(consume), threads_(threads) {}

  void run() {
    serve();
    for (auto& helper : helpers_) helper.join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Task = typename std::invoke_result_t<Produce&>::value_type;
  using Output = std::invoke_result_t<Work&, Task&&>;

  /// How far each thread may run ahead of a slow task.
  static constexpr std::size_t kTasksAhead = 8;

  void serve() {
    try {
      while (auto task = take()) deliver(task->first, work_(std::move(task->second)));
    } catch (...) {
      {
        const std::lock_guard lock(consuming_);
        if (!failure_) failure_ = std::current_exception();
      }
      progress_.notify_all();
      const std::lock_guard lock(producing_);
      exhausted_ = true;
    }
  }

  std::optional<std::pair<std::size_t, Task>> take() {
    const std::lock_guard lock(producing_);
    if (exhausted_ || !awaitRoom()) return std::nullopt;
    auto task = produce_();
    exhausted_ = !task;
    if (!task) return std::nullopt;
    // Threads start only from the second task on, so that small inputs do not pay for them.
    if (produced_ > 0 && helpers_.size() + 1 < threads_) helpers_.emplace_back([this] { serve(); });
    return std::pair(produced_++, std::move(*task));
  }

  bool awaitRoom() {
    std::unique_lock lock(consuming_);
    progress_.wait(lock, [this] { return failure_ || produced_ - consumed_ < threads_ * kTasksAhead; });
    return !failure_;
  }

  void deliver(std::size_t index, Output&& output) {
    const std::lock_guard lock(consuming_);
    finished_.emplace(index, std::move(output));
    for (; auto next = finished_.extract(consumed_); ++consumed_) consume_(std::move(next.mapped()));
    progress_.notify_all();
  }

  Produce& produce_;
  Work& work_;
  Consume& consume_;
  std::size_t threads_;

  std::mutex producing_;
  std::size_t produced_ = 0;
  bool exhausted_ = false;
  std::vector<std::thread> helpers_;

  std::mutex consuming_;
  std::condition_variable progress_;
  std::size_t consumed_ = 0;
  std::map<std::size_t, Output> finished_;
  std::exception_ptr failure_;
};

}  // namespace detail

/// `consume(work(task))` for each task until `produce()` returns an empty optional. Only `work` runs on
/// several threads at once, and `consume` sees the tasks' order. The first exception is rethrown here.
template <typename Produce, typename Work, typename Consume>
void processInOrder(Produce produce, Work work, Consume consume, std::size_t threads = usableCores()) {
  detail::Pipeline(produce, work, consume, threads).run();
}

/// `consume(work(index))` for each index below `count`, likewise.
template <typename Work, typename Consume>
void forEachInOrder(std::size_t count, Work work, Consume consume, std::size_t threads = usableCores()) {
  constexpr std::size_t kBatch = 64;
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
