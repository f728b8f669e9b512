#include "core/resize/migration_target.h"

#include <gtest/gtest.h>

#include "unit/support/cluster.h"

namespace vmfit::resize {
namespace {

/// A guest of 4Gi that is to get 5Gi.
class MigrationTarget : public testing::Test {
 protected:
  MigrationTarget() {
    env_.vmfit = {.inPlace = {.overhead = true, .guest = true}};
    vmi_.spec.architecture = "amd64";
    vmi_.spec.cpu = {.sockets = 1, .cores = 1, .threads = 1};
    vmi_.spec.memory = {.guest = 5_Gi, .maxGuest = 8_Gi};
  }

  /// Whether virt-handler may plug the memory into a target that requests this much.
  bool takesTheMemory(std::string_view request) const {
    api::Instance written = vmi_;
    written.spec.labels.set(kTargetRequestLabel, request);
    declineSmallTarget(written, env_);
    return written.spec.labels.contains(kTargetRequestLabel);
  }

  api::Context context_ = test::contextOf({test::kubevirt("v1.9.0")});
  sizing::Environment env_ = sizing::makeEnvironment(context_).value();
  api::Instance vmi_{.ns = "tenant", .guestRequested = 4_Gi, .socketsPlugged = 1};
};

TEST_F(MigrationTarget, MustHoldTheNewGuest) {
  EXPECT_FALSE(takesTheMemory("4396Mi"));
  EXPECT_TRUE(takesTheMemory("5420Mi"));
}

TEST_F(MigrationTarget, MustHaveTheHugepagesToo) {
  vmi_.spec.memory.pageSize = "2Mi";
  EXPECT_FALSE(takesTheMemory("4396Mi"));
  EXPECT_TRUE(takesTheMemory("5420Mi"));
}

TEST_F(MigrationTarget, HasNoRoomForTheGuestInOverheadThatHasGrown) {
  api::Ledger ledger;
  ledger.setGrowth("rescue", 1_Gi);
  vmi_.spec.annotations.set(api::kLedgerAnnotation, toJson(ledger));
  EXPECT_FALSE(takesTheMemory("5420Mi"));
  EXPECT_TRUE(takesTheMemory("6444Mi"));
}

TEST_F(MigrationTarget, IsDeclinedOnlyOnceForASize) {
  vmi_.spec.annotations.set(kTargetTooSmallAnnotation, "5368709120");
  EXPECT_TRUE(takesTheMemory("4396Mi"));
}

}  // namespace
}  // namespace vmfit::resize
