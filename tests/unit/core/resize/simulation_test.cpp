#include <cstdlib>
#include <map>

#include <gtest/gtest.h>

#include "unit/core/resize/world.h"

namespace vmfit::test {
namespace {

std::uint64_t fromEnvironment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread
  return text ? std::strtoull(text, nullptr, 10) : otherwise;
}

// Rare orders of events, which the first thousand seeds do not reach.
TEST(ResizeSimulation, TakesBackRoomAfterAHandOverThatDidNotHappen) { EXPECT_EQ(World(24520).run(), ""); }

TEST(ResizeSimulation, KnowsATargetPodThatWasMadeForTheFormerSize) { EXPECT_EQ(World(29260).run(), ""); }

TEST(ResizeSimulation, KnowsATargetPodThatWasMadeBetweenTwoEdits) { EXPECT_EQ(World(93283).run(), ""); }

TEST(ResizeSimulation, KnowsATargetPodThatWasMadeBetweenTwoMoreSockets) { EXPECT_EQ(World(19463).run(), ""); }

TEST(ResizeSimulation, KnowsATargetPodThatWasMadeForFewerSocketsThanItGot) {
  EXPECT_EQ(World(29716).run(), "");
}

TEST(ResizeSimulation, KnowsATargetPodThatWasMadeForThePausedAttempt) { EXPECT_EQ(World(3893).run(), ""); }

TEST(ResizeSimulation, DropsAShrinkThatTheGuestHasOutgrownSinceTheDecision) {
  EXPECT_EQ(World(54309, World::Sizing::Autoscaled).run(), "");
}

TEST(ResizeSimulation, TakesNoRoundSurplusForAGuest) { EXPECT_EQ(World(5731).run(), ""); }

TEST(ResizeSimulation, KeepsOnlyTheLeftoverRoomThatThePodUses) { EXPECT_EQ(World(52304).run(), ""); }

TEST(ResizeSimulation, CountsOverheadOfAnAttemptThatWasNotRecorded) { EXPECT_EQ(World(36438).run(), ""); }

TEST(ResizeSimulation, AsksTheGuestAgainAfterAHandOverOnTheWayBackFromAShrink) {
  EXPECT_EQ(World(90955, World::Sizing::ByOwner, World::Kubelet::ReportsAllocation).run(), "");
}

struct Tally {
  std::uint64_t runs = 0;
  std::map<std::string, std::uint64_t> outcomes;
  std::map<std::string, std::uint64_t> situations;
};

/// VMFIT_SIMULATION_RUNS and VMFIT_SIMULATION_SEED choose other runs.
Tally simulate(World::Sizing sizing) {
  const std::uint64_t first = fromEnvironment("VMFIT_SIMULATION_SEED", 1);
  Tally tally{fromEnvironment("VMFIT_SIMULATION_RUNS", 1000)};
  auto& [runs, outcomes, situations] = tally;
  std::map<std::string, std::uint64_t> broken;
  for (std::uint64_t seed = first; seed < first + runs; ++seed) {
    World world(seed, sizing,
                seed % 2 == 0 ? World::Kubelet::ReportsOnce : World::Kubelet::ReportsAllocation);
    const std::string promise = world.run();
    if (!promise.empty() && broken[promise]++ == 0)
      ADD_FAILURE() << "seed " << seed << " broke: " << promise << "\n" << world.story();
    ++outcomes[world.outcome()];
    for (const std::string& situation : world.situations()) ++situations[situation];
  }
  for (const auto& [promise, count] : broken) fmt::print("{:>8} broke: {}\n", count, promise);
  for (const auto& [outcome, count] : outcomes) fmt::print("{:>8} {}\n", count, outcome);
  for (const auto& [situation, count] : situations) fmt::print("{:>8} had: {}\n", count, situation);
  return tally;
}

TEST(ResizeSimulation, KeepsTheAutoscalersPromisesToo) {
  auto [runs, outcomes, situations] = simulate(World::Sizing::Autoscaled);
  if (runs < 1000) return;
  EXPECT_GT(situations["the autoscaler grows"], runs / 2);
  for (const char* situation : {"shrinks", "adds a socket", "withdraws an edit", "says Reverted",
                                "says AtCeiling", "says Blocked", "says DryRun"})
    EXPECT_GT(situations[std::string("the autoscaler ") + situation], 0) << situation;
}

TEST(ResizeSimulation, KeepsItsPromisesThroughCrashesStaleReadsAndConflicts) {
  auto [runs, outcomes, situations] = simulate(World::Sizing::ByOwner);
  if (runs < 1000) return;
  // Else the promises would be kept by doing nothing.
  EXPECT_GT(outcomes["Resized"], runs / 2);
  for (const char* outcome :
       {"HandedOver Infeasible", "HandedOver NotHeld", "HandedOver Migrated", "Failed GuestUsesMemory",
        "Failed GuestDidNotAccept", "Failed OverheadTooLarge", "Deleted"}) {
    EXPECT_GT(outcomes[outcome], 0) << outcome;
  }
  for (const char* situation :
       {"edit in GrowingPod", "edit in ChangingGuest", "edit in ShrinkingPod", "edit in Recording",
        "edit in Paused", "guestCurrent is stale at an edit", "no webhook after a refusal",
        "no controller after a refusal", "a growth before the kubelet's report"}) {
    EXPECT_GT(situations[situation], 0) << situation;
  }
}

}  // namespace
}  // namespace vmfit::test
