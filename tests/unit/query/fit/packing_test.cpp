#include "query/fit/packing.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace vmfit::fit {
namespace {

constexpr int kSide = 20;

cluster::Requests sized(int memory, int cpu) { return {{"memory", memory}, {"cpu", cpu}}; }

/// Tries every node for every pod.
bool fitOn(std::vector<std::pair<int, int>>& nodes, std::span<const std::pair<int, int>> pods) {
  if (pods.empty()) return true;
  for (auto& node : nodes) {
    const auto before = node;
    node = {node.first + pods.front().first, node.second + pods.front().second};
    const bool fits = node.first <= kSide && node.second <= kSide && fitOn(nodes, pods.subspan(1));
    node = before;
    if (fits) return true;
    if (before.first == 0) break;
  }
  return false;
}

RC_GTEST_PROP(Packing, TheBestPackingLiesBetweenTheBoundAndTheAnswer, ()) {
  const auto side = rc::gen::resize(100, rc::gen::inRange(1, kSide + 1));
  const auto pods = *rc::gen::container<std::vector<std::pair<int, int>>>(
      *rc::gen::inRange<std::size_t>(1, 10), rc::gen::pair(side, side));
  std::vector<PodGroup> groups;
  groups.reserve(pods.size());
  for (const auto& [memory, cpu] : pods) groups.push_back({{.requests = sized(memory, cpu)}, 1});
  std::vector<std::pair<int, int>> nodes(1);
  while (!fitOn(nodes, pods)) nodes.emplace_back();

  const api::Context context;
  RC_ASSERT(fewestNodes(groups, sized(kSide, kSide), context) <= std::ssize(nodes));
  RC_ASSERT(packNodes(groups, sized(kSide, kSide), context) >= std::ssize(nodes));
}

TEST(Packing, FindsWhatFirstFitDecreasingMisses) {
  // 8 + 6 + 6 fills a node. Two eights on one would leave the sixes a third node.
  const std::vector<PodGroup> groups{{{.requests = sized(8, 1)}, 2}, {{.requests = sized(6, 1)}, 4}};
  EXPECT_EQ(packNodes(groups, sized(kSide, kSide), {}), 2);
}

TEST(Packing, TheBoundKnowsThatOnlyTwoLargePodsShareANode) {
  const std::vector<PodGroup> groups{{{.requests = sized(7, 1)}, 10}};
  EXPECT_EQ(fewestNodes(groups, sized(kSide, kSide), {}), 5);
}

}  // namespace
}  // namespace vmfit::fit
