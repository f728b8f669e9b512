#include <algorithm>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/cluster/drain/dead_end.h"
#include "core/cluster/drain/plan.h"
#include "core/cluster/drain/spare_nodes.h"

namespace vmfit::cluster {
namespace {

struct Size {
  int memory = 0;
  int cpu = 0;
};

/// Pods that look for nodes, and that only room keeps apart.
class Drain {
 public:
  Drain(const std::vector<Size>& nodes, const std::vector<Size>& pods) {
    for (const auto& [memory, cpu] : nodes) {
      context_.add({api::Node{
          .meta = {.ref = {"Node", "", fmt::format("n{}", context_.nodes().size())}},
          .allocatable = {{api::kMemory, Quantity::of(memory)}, {api::kCpu, Quantity::ofMilli(cpu)}}}});
    }
    for (const auto& [memory, cpu] : pods)
      all_.push_back({.pod = {.requests = {{"memory", memory}, {"cpu", cpu}}, .memory = memory}});
  }

  Moves moves() const { return {WhatIf(state_), all_}; }

 private:
  api::Context context_;
  NodeState state_{context_};
  std::vector<Move> all_;
};

struct Extremes {
  std::int64_t fewestLeft = INT64_MAX;
  std::int64_t mostLeft = 0;
};

/// Every order and every node, with plain numbers.
void playAll(std::vector<Size>& free, const std::vector<Size>& waiting, Extremes& extremes) {
  bool moved = false;
  for (std::size_t i = 0; i < waiting.size(); ++i) {
    for (Size& node : free) {
      const Size before = node;
      if (waiting[i].memory > node.memory || waiting[i].cpu > node.cpu) continue;
      moved = true;
      std::vector<Size> rest = waiting;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
      node = {node.memory - waiting[i].memory, node.cpu - waiting[i].cpu};
      playAll(free, rest, extremes);
      node = before;
    }
  }
  if (moved) return;
  extremes.fewestLeft = std::min(extremes.fewestLeft, std::ssize(waiting));
  extremes.mostLeft = std::max(extremes.mostLeft, std::ssize(waiting));
}

std::vector<Size> anySizes(std::size_t most, int largest) {
  const auto upTo = [](auto end) {
    return *rc::gen::resize(100, rc::gen::inRange<decltype(end)>(1, end + 1));
  };
  std::vector<Size> sizes(upTo(most));
  for (Size& each : sizes) each = {upTo(largest), upTo(largest)};
  return sizes;
}

RC_GTEST_PROP(DrainSearch, AgreesWithTryingEverything, ()) {
  std::vector<Size> nodes = anySizes(4, 16);
  const std::vector<Size> pods = anySizes(4, 7);
  Extremes expected;
  playAll(nodes, pods, expected);

  const Drain drain(nodes, pods);
  Moves moves = drain.moves();
  const Plan plan = findPlan(moves);
  RC_ASSERT(plan.stops == expected.fewestLeft);
  RC_ASSERT(plan.fewestStops == expected.fewestLeft);
  const DeadEnd worst = findDeadEnd(moves);
  RC_ASSERT(worst.decided);
  RC_ASSERT(worst.leftBehind.has_value() == (expected.mostLeft > 0));
}

TEST(DrainSearch, ProvesALargeDrainSafeWithoutSearching) {
  const Drain drain(std::vector<Size>(5, {100, 1000}), std::vector<Size>(40, {10, 1}));
  Moves moves = drain.moves();
  EXPECT_TRUE(keepsANode(moves, 0, [](std::size_t) { return true; }));
}

TEST(DrainSearch, GivesUpRatherThanGuess) {
  // The memory adds up, but even sizes cannot fill nodes of an odd size.
  std::vector<Size> pods;
  for (int memory = 20; memory < 80; memory += 2) pods.push_back({memory, 1});
  const Drain drain(std::vector<Size>(10, {147, 1000}), pods);
  Moves moves = drain.moves();
  const Plan plan = findPlan(moves);
  EXPECT_GT(plan.stops, 0);
  EXPECT_EQ(plan.fewestStops, 0);
}

}  // namespace
}  // namespace vmfit::cluster
