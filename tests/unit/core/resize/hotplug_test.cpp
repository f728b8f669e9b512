#include "core/resize/hotplug.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/resize/shrink_refusals.h"

namespace vmfit::resize {
namespace {

/// A guest that booted with 2Gi, has grown to 4Gi, and is ordered to stay as it is.
struct Plugging {
  api::Record record{.instanceUid = "uid",
                     .order = api::Order{.serial = 7, .guest = 4_Gi, .sockets = 2, .memoryLimit = 7_Gi}};
  NodeFacts facts{.domain = {"uid", true, 2_Gi, 8_Gi, 4_Gi, 4_Gi, 2, 8},
                  .memoryLimit = 7_Gi,
                  .guestUsed = 1_Gi,
                  .overhead = 90_Mi};

  /// "memory 2Gi 6Gi 8Gi", "cpus 4 1 1", "Done" or "Refused OutOfRange".
  std::string next() const {
    const HotplugStep step = nextHotplugStep(record, facts);
    if (const auto* set = std::get_if<SetMemory>(&step))
      return fmt::format("memory {} {} {}", set->boot, set->guest, set->maxGuest);
    if (const auto* set = std::get_if<SetCpus>(&step))
      return fmt::format("cpus {} {} {}", set->sockets, set->cores, set->threads);
    const auto& result = std::get<api::OrderResult>(step);
    return std::string(nameOf(result.state)) + (result.reason.empty() ? "" : " " + result.reason.name());
  }
};

class Plug : public testing::Test, protected Plugging {};

TEST_F(Plug, AddsVcpusThenMemoryThenWaitsForTheGuest) {
  record.order->guest = 6_Gi;
  record.order->sockets = 4;
  EXPECT_EQ(next(), "cpus 4 1 1");
  facts.domain.vcpus = 4;
  EXPECT_EQ(next(), "memory 2Gi 6Gi 8Gi");
  facts.domain.requested = 6_Gi;
  facts.domain.current = 6_Gi - 2_Mi;
  EXPECT_EQ(next(), "Asked");
  facts.domain.current = 6_Gi;
  const api::OrderResult done{7, api::OrderResult::State::Done, {}, "", 6_Gi, 4, 90_Mi};
  EXPECT_TRUE(std::get<api::OrderResult>(nextHotplugStep(record, facts)) == done);
}

TEST_F(Plug, MemoryThatADevicePinsNeedsItsRoomBeforehand) {
  record.order->guest = 6_Gi;
  facts.overhead = 1_Gi;
  facts.nodeAvailable = 2_Gi;
  EXPECT_EQ(next(), "memory 2Gi 6Gi 8Gi");

  facts.lockNeeded = facts.lockLimit = 9_Gi;
  EXPECT_EQ(next(), "Blocked OverheadTooLarge");
  facts.overhead = 1_Gi - 32_Mi;
  EXPECT_EQ(next(), "Blocked NodeLacksMemory");
  facts.nodeAvailable = 2_Gi + 256_Mi;
  EXPECT_EQ(next(), "memory 2Gi 6Gi 8Gi");

  facts.overhead.reset();
  EXPECT_EQ(next(), "Blocked UseUnknown");
  record.order->memoryLimit.reset();
  facts.memoryLimit = NodeFacts::kNoLimit;
  EXPECT_EQ(next(), "memory 2Gi 6Gi 8Gi");
}

TEST_F(Plug, GrowthWaitsForTheCgroupAndTheLockLimit) {
  record.order->guest = 6_Gi;
  facts.memoryLimit.reset();
  EXPECT_EQ(next(), "Blocked CgroupUnknown");
  facts.memoryLimit = 5_Gi;
  EXPECT_EQ(next(), "Blocked CgroupTooSmall");
  facts.memoryLimit = 7_Gi;
  record.order->memoryLimit.reset();
  EXPECT_EQ(next(), "Blocked CgroupTooSmall");
  record.order->memoryLimit = 7_Gi + Bytes(1);  // the kernel rounds it down

  facts.lockNeeded = 9_Gi;
  EXPECT_EQ(next(), "Blocked LockLimitTooLow");
  facts.lockLimit = 3_Gi;
  EXPECT_EQ(next(), "Blocked LockLimitTooLow");
  facts.lockLimit = 9_Gi;
  facts.overhead = 256_Mi;
  EXPECT_EQ(next(), "memory 2Gi 6Gi 8Gi");
}

TEST_F(Plug, ShrinkingLeavesTheGuestRoomAndAllowsItToKeepALittle) {
  record.order->guest = 2_Gi;
  facts.guestUsed.reset();
  EXPECT_EQ(next(), "Blocked GuestUseUnknown");
  facts.guestUsed = 1844_Mi;
  EXPECT_EQ(next(), "Refused GuestUsesMemory");
  facts.guestUsed = 1843_Mi;
  EXPECT_EQ(next(), "memory 2Gi 2Gi 8Gi");

  facts.domain.requested = 2_Gi;
  facts.domain.current = 2_Gi + 66_Mi;
  EXPECT_EQ(next(), "Asked");
  facts.guestUsed = 1844_Mi;
  EXPECT_EQ(next(), "Refused GuestUsesMemory");
  facts.domain.current = 2_Gi + 64_Mi;
  EXPECT_EQ(next(), "Done");
}

TEST(HiddenByKernel, IsWhatMemTotalLacksUnlessThatIsFromAnotherSize) {
  EXPECT_EQ(hiddenByKernel(1_Gi, 1152_Mi, 1036_Mi), 116_Mi);
  EXPECT_EQ(hiddenByKernel(1_Gi, 1152_Mi, 2_Gi), std::nullopt);
  EXPECT_EQ(hiddenByKernel(1_Gi, 4_Gi, 908_Mi), 512_Mi);
}

TEST_F(Plug, MemoryThatWasNeverTakenIsWithdrawnWithoutAskingTheGuest) {
  facts.domain.requested = 6_Gi;
  facts.guestUsed.reset();
  record.order->keepsMemory = true;
  EXPECT_EQ(next(), "memory 2Gi 4Gi 8Gi");
  facts.domain.current += 2_Mi;
  EXPECT_EQ(next(), "Refused ShrinkNotEnabled");
}

TEST_F(Plug, RefusesWhatTheDomainCannotTake) {
  for (const Bytes guest : {1_Gi, 4_Gi + 1_Mi, 8_Gi + 2_Mi}) {
    record.order->guest = guest;
    EXPECT_EQ(next(), "Refused OutOfRange");
  }
  record.order->guest = 6_Gi;
  facts.domain.maxGuest.reset();
  EXPECT_EQ(next(), "Refused OutOfRange");
  record.order->guest.reset();
  record.order->sockets = 9;
  EXPECT_EQ(next(), "Refused OutOfRange");
  facts.domain.instanceUid = "another";
  EXPECT_EQ(next(), "Refused WrongDomain");
  facts.domain = {};
  EXPECT_EQ(next(), "Blocked DomainNotRunning");
}

RC_GTEST_PROP(PlugCalls, NeverUnplugAVcpuNorPassALimit, ()) {
  const auto size = [](int least) { return 1_Gi * *rc::gen::resize(100, rc::gen::inRange(least, 10)); };
  Plugging plugging;
  api::Order& order = *plugging.record.order;
  NodeFacts& facts = plugging.facts;
  order.guest = size(1);
  order.memoryLimit = *order.guest + 300_Mi;
  order.sockets = *rc::gen::element(1, 2, 2, 4, 9);
  facts.memoryLimit = size(4);
  facts.lockNeeded = 5_Gi;
  facts.lockLimit = size(3);
  facts.guestUsed = size(0);

  const HotplugStep step = nextHotplugStep(plugging.record, facts);
  if (const auto* cpus = std::get_if<SetCpus>(&step)) RC_ASSERT(cpus->sockets == 4);
  if (const auto* memory = std::get_if<SetMemory>(&step)) {
    const bool inRange = memory->guest >= 2_Gi && memory->guest <= 8_Gi;
    const bool safe = memory->guest > 4_Gi ? memory->guest < facts.memoryLimit && facts.lockLimit >= 5_Gi
                                           : memory->guest > facts.guestUsed;
    RC_ASSERT(inRange && safe);
  }
}

}  // namespace
}  // namespace vmfit::resize
