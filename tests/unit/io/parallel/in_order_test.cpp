#include "io/parallel/in_order.h"

#include <future>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

namespace vmfit::parallel {
namespace {

TEST(Parallel, EveryIndexIsConsumedOnceAndInOrder) {
  for (const std::size_t count : {0U, 1U, 256U, 257U, 10'000U}) {
    for (const std::size_t threads : {1U, 2U, 8U}) {
      std::vector<std::size_t> seen;
      forEachInOrder(
          count, [](std::size_t i) { return i; }, [&](std::size_t i) { seen.push_back(i); }, threads);
      std::vector<std::size_t> expected(count);
      std::iota(expected.begin(), expected.end(), 0);
      EXPECT_EQ(seen, expected);
    }
  }
}

TEST(Parallel, ASlowTaskIsOvertakenButKeepsItsPlace) {
  std::promise<void> overtaken;
  const auto work = [&](int task) {
    if (task == 1) overtaken.get_future().wait();
    if (task == 3) overtaken.set_value();
    return task;
  };
  int next = 0;
  std::vector<int> seen;
  processInOrder([&] { return next < 5 ? std::optional(next++) : std::nullopt; }, work,
                 [&](int task) { seen.push_back(task); }, 2);
  EXPECT_EQ(seen, (std::vector{0, 1, 2, 3, 4}));
}

TEST(Parallel, AnExceptionEndsEndlessWorkAndReachesTheCaller) {
  const auto work = [](int task) { return task == 100 ? throw std::runtime_error("failed") : task; };
  int next = 0;
  int consumed = 0;
  EXPECT_THROW(processInOrder([&] { return std::optional(next++); }, work, [&](int) { ++consumed; }, 4),
               std::runtime_error);
  EXPECT_EQ(consumed, 100);
}

}  // namespace
}  // namespace vmfit::parallel
