#include "query/diff/matching.h"

#include <array>

#include <gmock/gmock.h>

namespace vmfit::diff {
namespace {

using api::Workload;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

Workload named(std::string name, std::string kind = "VirtualMachine", std::string ns = "tenant") {
  return {.meta = {.ref = {std::move(kind), std::move(ns), std::move(name)}}};
}

auto pairsOf(const Matching& matching) {
  std::vector<std::pair<const Workload*, const Workload*>> pairs;
  pairs.reserve(matching.matches.size());
  for (const Match& match : matching.matches) pairs.emplace_back(match.before, match.after);
  return pairs;
}

TEST(Matching, TakesKindNamespaceAndName) {
  const Workload old = named("db");
  const Workload same = named("db");
  const Workload instance = named("db", "VirtualMachineInstance");
  const Workload elsewhere = named("db", "VirtualMachine", "other");
  EXPECT_THAT(pairsOf(matchWorkloads(std::array{&old}, std::array{&instance, &elsewhere, &same})),
              ElementsAre(Pair(&old, &same), Pair(nullptr, &instance), Pair(nullptr, &elsewhere)));
}

TEST(Matching, TheLaterOfOneNameShadowsTheEarlier) {
  const Workload base = named("db");
  const Workload overlay = named("db");
  const Matching matching = matchWorkloads(std::array{&base, &overlay}, {});
  EXPECT_THAT(pairsOf(matching), ElementsAre(Pair(&overlay, nullptr)));
  EXPECT_THAT(matching.shadowed, ElementsAre(&base));
}

TEST(Matching, GeneratedNamesArePairedInOrder) {
  const Workload first = named("job-");
  const Workload second = named("job-");
  const Workload now = named("job-");
  const Matching matching = matchWorkloads(std::array{&first, &second}, std::array{&now});
  EXPECT_THAT(pairsOf(matching), ElementsAre(Pair(&first, &now), Pair(&second, nullptr)));
  EXPECT_THAT(matching.shadowed, IsEmpty());
}

TEST(Matching, APoolCountsItsVmsOnlyIfItIsThere) {
  const Workload pool = named("web", "VirtualMachinePool");
  Workload member = named("web-0");
  member.ownerKind = "VirtualMachinePool";
  member.ownerName = "web";
  const std::array<const Workload*, 1> members{&member};
  EXPECT_TRUE(matchWorkloads(members, std::array{&pool}).matches.front().countedByOwner);
  EXPECT_FALSE(matchWorkloads(members, members).matches.front().countedByOwner);
}

}  // namespace
}  // namespace vmfit::diff
