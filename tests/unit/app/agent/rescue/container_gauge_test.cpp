#include "app/agent/rescue/container_gauge.h"

#include "unit/app/agent/fixture.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

/// A container with a limit of 1Gi, beside a QEMU whose guest has 512Mi.
class Gauging : public NodeTest {
 protected:
  void SetUp() override {
    vmPod.guest = {512_Mi, 512_Mi, 512_Mi};
    cgroupFiles.write(kPod + "/memory.max", "max\n");
    cgroupFiles.write(kCompute + "/memory.max", "1073741824\n");
    place(kCompute, {7});
    procFiles.write("7/comm", "qemu-kvm\n");
    procFiles.write("7/maps", "40000000-60000000 rw-s 00000000 00:01 1 /memfd:ram\n");
    hold(0_Mi, 0_Mi);
    gauge.emplace("compute", vmPod.computeId,
                  cgroups().container(vmPod.podUid, vmPod.computeId).value().meter(), 32_Mi);
  }

  void hold(Bytes guest, Bytes overhead, Bytes cache = {}) const {
    procFiles.write("7/status", fmt::format("RssAnon: 0 kB\nRssShmem: {} kB\n", guest / 1_Ki));
    for (const std::string& cgroup : {kPod, kCompute}) {
      cgroupFiles.write(cgroup + "/memory.current", std::to_string((guest + overhead + cache).count()));
      cgroupFiles.write(cgroup + "/memory.stat",
                        fmt::format("anon {}\nshmem {}\nkernel 0\nsock 0\nslab_reclaimable 0\n",
                                    overhead.count(), guest.count()));
    }
  }

  std::optional<api::Shortage> look() {
    return gauge->shortage(vmPod, cgroups(), linux::Directory::open(procFiles.root()).value(), now += 1s);
  }

  Tree procFiles;
  std::optional<ContainerGauge> gauge;
  ContainerGauge::Time now;
};

TEST_F(Gauging, AGuestThatTouchesItsRamAndACacheThatFillsAreNoGrowth) {
  for (std::int64_t i = 0; i <= 16; ++i) {
    hold(32_Mi * i, 400_Mi, 7_Mi * i);
    EXPECT_FALSE(look()) << i;
  }
}

TEST_F(Gauging, AMeterReadsItsFileAnewEachTime) {
  const linux::ChargeMeter meter = cgroups().container(vmPod.podUid, vmPod.computeId).value().meter();
  hold(512_Mi, 100_Mi);
  EXPECT_EQ(meter.read(), 612_Mi);
  hold(0_Mi, 1_Mi);
  EXPECT_EQ(meter.read(), 1_Mi);
}

TEST_F(Gauging, SeesGrowthThatDisplacesCacheAtTheLimit) {
  std::optional<api::Shortage> shortage;
  for (Bytes overhead = 200_Mi; !shortage && overhead < 512_Mi; overhead += 8_Mi) {
    hold(512_Mi, overhead, 512_Mi - overhead);
    shortage = look();
  }
  ASSERT_TRUE(shortage);
  EXPECT_EQ(shortage->limit, 1_Gi);
  EXPECT_EQ(shortage->perSecond, 8_Mi);
  EXPECT_GT(shortage->room(), 200_Mi);
}

TEST_F(Gauging, MeasuresAQuietContainerOnceInFiveMinutes) {
  hold(512_Mi, 100_Mi);
  EXPECT_FALSE(look());
  hold(112_Mi, 500_Mi);
  for (int second = 1; second < 300; ++second) EXPECT_FALSE(look());
  EXPECT_TRUE(look());
}

TEST_F(Gauging, AShortageEndsWithAHigherLimitAndIsUnknownWithoutQemu) {
  hold(0_Mi, 500_Mi);
  EXPECT_EQ(look().value().room(), 11_Mi);
  cgroupFiles.write(kCompute + "/memory.max", "1207959552\n");
  EXPECT_FALSE(look());
  place(kCompute, {});
  hold(0_Mi, 1150_Mi);
  EXPECT_FALSE(look());
}

}  // namespace
}  // namespace vmfit::agent
