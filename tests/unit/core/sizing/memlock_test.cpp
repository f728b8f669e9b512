#include "core/sizing/memlock.h"

#include <gtest/gtest.h>

namespace vmfit::sizing {
namespace {

std::int64_t demandOf(const LockingDomain& domain) { return libvirtLockDemand(domain).value().bytes.count(); }

TEST(LibvirtLock, NeedsNothingWithoutDevices) { EXPECT_FALSE(libvirtLockDemand({.memory = 8_Gi})); }

TEST(LibvirtLock, VfioDevicesShareOneCopyUnlessThereIsAVirtualIommu) {
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 1}), 9663676416);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 2}), 9663676416);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 4}), 9663676416);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 2, .virtualIommu = true}), 18253611008);
}

TEST(LibvirtLock, EachVdpaDeviceAndNvmeDiskHasItsOwnCopy) {
  EXPECT_EQ(demandOf({.memory = 8_Gi, .separateDevices = 1}), 9663676416);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .separateDevices = 2}), 18253611008);
  EXPECT_EQ(demandOf({.memory = 4_Gi, .separateDevices = 2}), 9663676416);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 3, .separateDevices = 2}), 26843545600);
  EXPECT_EQ(demandOf({.memory = 8_Gi, .vfioDevices = 3, .separateDevices = 2, .virtualIommu = true}),
            44023414784);
  EXPECT_EQ(demandOf({.memory = 4_Gi, .vfioDevices = 1, .separateDevices = 2}), 13958643712);
}

// libvirt 9.0 took two NVMe disks beside a GPU for three VFIO devices.
TEST(LibvirtLock, ThreeVfioDevicesOnFourGibibytes) {
  EXPECT_EQ(demandOf({.memory = 4_Gi, .vfioDevices = 3}), 5368709120);
}

TEST(LibvirtLock, RoundsTheGuestUpToAMebibyte) {
  EXPECT_EQ(demandOf({.memory = 8000_M, .separateDevices = 2}), 17075011584);
}

TEST(LibvirtLock, AHardLimitOrALockedGuestOverridesTheDevices) {
  EXPECT_EQ(demandOf({.memory = 8_Gi, .separateDevices = 2, .hardLimit = 10_Gi}), 10737418240);
  EXPECT_TRUE(libvirtLockDemand({.memory = 8_Gi, .locked = true}).value().unlimited);
}

}  // namespace
}  // namespace vmfit::sizing
