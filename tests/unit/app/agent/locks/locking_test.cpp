#include <thread>

#include <gmock/gmock.h>
#include <linux/sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "app/agent/locks/gate.h"
#include "app/agent/locks/lock_limiter.h"
#include "unit/app/agent/fixture.h"

// Raising a hard limit takes a privilege, so these move soft limits below the 64Ki that every Linux allows.
// The node tier raises hard ones.
namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr linux::LockLimit kLow{16_Ki, 64_Ki};
constexpr linux::LockLimit kRaised{48_Ki, 64_Ki};

Child named(const char* name, linux::LockLimit limit = kLow) {
  return Child([=] {
    ::prctl(PR_SET_NAME, name);
    Child::setLockLimitOf(0, limit);
  });
}

bool eventually(const std::function<bool()>& holds) {
  for (const auto deadline = Clock::now() + 30s; Clock::now() < deadline; std::this_thread::sleep_for(5ms)) {
    if (holds()) return true;
  }
  return false;
}

class LockTest : public NodeTest {
 protected:
  LockTest() { vmPod.lockNeeded = kRaised.soft; }

  LockLimiter::Pass enforce() { return limiter.enforce(vmPod, cgroups(), realProc, now); }

  Clock::time_point now = Clock::now();
  LockLimiter limiter{now};
};

TEST_F(LockTest, RaisesTheComputeContainerAndNothingElse) {
  const Child launcher = named("virt-launcher");
  const Child libvirt = named("virtqemud");
  const Child sidecar = named("qemu-kvm");
  const Child neighbour = named("virtqemud");
  place(kCompute, {launcher.pid(), libvirt.pid()});
  place(kPod + "/c1", {sidecar.pid()});
  place("kubepods/burstable/pod99/c0", {neighbour.pid()});

  EXPECT_EQ(enforce().raised, 2);
  EXPECT_EQ(launcher.lockLimit(), kRaised);
  EXPECT_EQ(libvirt.lockLimit(), kRaised);
  EXPECT_EQ(sidecar.lockLimit(), kLow);
  EXPECT_EQ(neighbour.lockLimit(), kLow);
  EXPECT_EQ(enforce().raised, 0);
}

TEST_F(LockTest, NeverLowers) {
  const Child qemu = named("qemu-kvm", {60_Ki, 64_Ki});
  place(kCompute, {qemu.pid()});
  EXPECT_EQ(enforce().raised, 0);
  EXPECT_EQ(qemu.lockLimit().soft, 60_Ki);
}

TEST_F(LockTest, MendsALimitThatWasLowered) {
  const Child qemu = named("qemu-kvm");
  place(kCompute, {qemu.pid()});
  enforce();
  qemu.setLockLimit(kLow);
  EXPECT_EQ(enforce().raised, 1);
  EXPECT_EQ(qemu.lockLimit(), kRaised);
}

TEST_F(LockTest, IsEagerUntilQemuRuns) {
  EXPECT_TRUE(enforce().eager) << "the container has no cgroup yet";
  const Child libvirt = named("virtqemud");
  place(kCompute, {libvirt.pid()});
  EXPECT_TRUE(enforce().eager);

  const Child qemu = named("qemu-system-x86");
  place(kCompute, {libvirt.pid(), qemu.pid()});
  EXPECT_FALSE(enforce().eager);
  EXPECT_EQ(qemu.lockLimit(), kRaised);
}

TEST_F(LockTest, IsEagerAgainWhenThatQemuWasOnlyAProbe) {
  const Child libvirt = named("virtqemud");
  Child probe = named("qemu-kvm");
  place(kCompute, {libvirt.pid(), probe.pid()});
  enforce();
  probe.end();
  place(kCompute, {libvirt.pid()});
  EXPECT_TRUE(enforce().eager);
}

TEST_F(LockTest, BesideARunningQemuANewProcessCanWaitButAGreaterNeedCannot) {
  const Child qemu = named("qemu-kvm");
  place(kCompute, {qemu.pid()});
  enforce();
  const Child forkedMeanwhile = named("passt");
  place(kCompute, {qemu.pid(), forkedMeanwhile.pid()});
  EXPECT_EQ(enforce().raised, 1);
  enforce();

  const Child helper = named("sh");
  place(kCompute, {qemu.pid(), helper.pid()});
  EXPECT_EQ(enforce().raised, 0);
  now += LockLimiter::kListLasts;
  EXPECT_EQ(enforce().raised, 1);
  enforce();
  vmPod.lockNeeded = 56_Ki;
  EXPECT_EQ(enforce().raised, 2);
}

TEST_F(LockTest, IsNotEagerForEver) {
  now += LockLimiter::kStartTime;
  EXPECT_FALSE(enforce().eager);
}

TEST_F(LockTest, PassesOverAProcessThatHasEnded) {
  Child gone = named("qemu-kvm");
  place(kCompute, {gone.pid()});
  gone.end();
  const LockLimiter::Pass pass = enforce();
  EXPECT_EQ(pass.raised, 0);
  EXPECT_FALSE(pass.refusal);
}

TEST_F(LockTest, DoesNotFollowAPidToItsNextOwner) {
  Child first = named("qemu-kvm");
  pid_t pid = first.pid();
  const linux::Process held = linux::Process::open(realProc, pid).value();
  first.end();

  clone_args arguments{
      .exit_signal = SIGCHLD, .set_tid = reinterpret_cast<std::uintptr_t>(&pid), .set_tid_size = 1};
  const long second = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  if (second == 0) ::_exit(::pause());
  if (second < 0) GTEST_SKIP() << "choosing a child's PID takes CAP_SYS_ADMIN";
  Child::setLockLimitOf(pid, kLow);

  EXPECT_EQ(held.raiseLockLimit(kRaised.soft), false);
  EXPECT_EQ(linux::lockLimitOf(pid), kLow);
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
}

TEST_F(LockTest, ReportsARefusalAndKeepsTheGateClosed) {
  const Child libvirt = named("virtqemud", {16_Ki, 32_Ki});
  const Child gate = named("vmfit", {Bytes(), 64_Ki});
  place(kCompute, {libvirt.pid()});
  place(kPod + "/9a", {gate.pid()});
  vmPod.closedGateId = "containerd://9a";

  const LockLimiter::Pass pass = enforce();
  if (libvirt.lockLimit().hard == kRaised.soft) GTEST_SKIP() << "with CAP_SYS_RESOURCE nothing is refused";
  EXPECT_THAT(pass.refusal.value().message, HasSubstr("from 32Ki to 48Ki: Operation not permitted"));
  EXPECT_EQ(libvirt.lockLimit().soft, 32_Ki);
  EXPECT_FALSE(enforce().refusal);
  now += LockLimiter::kRefusalPause;
  EXPECT_TRUE(enforce().refusal);
  EXPECT_EQ(gate.lockLimit().soft, Bytes());
}

/// The real gate, in a process of its own.
class GateTest : public LockTest {
 protected:
  GateTest() { vmPod.closedGateId = "containerd://9a"; }

  Child& startGate() {
    gate_.emplace([] {}, [this] { return runGate(options, [] { return false; }) ? 0 : 1; });
    place(kPod + "/9a", {gate_->pid()});
    return *gate_;
  }

  linux::Descriptor listenAsLauncher() const {
    sockaddr_un address{.sun_family = AF_UNIX};
    (options.launcherSockets + "launcher-sock").copy(address.sun_path, sizeof address.sun_path - 1);
    linux::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(::bind(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return socket;
  }

  Tree sockets;
  GateOptions options{
      .launcherInterval = 10ms, .launcherSockets = sockets.root() + "/", .socketName = sockets.root()};

 private:
  std::optional<Child> gate_;
};

TEST_F(GateTest, OpensOnceLibvirtHasItsLimit) {
  const Child launcher = named("virt-launcher");
  place(kCompute, {launcher.pid()});
  const Child& gate = startGate();
  Child probe([] {}, [this] { return probeGate(options) ? 0 : 1; });
  ASSERT_TRUE(eventually([&] { return gate.lockLimit().soft.isZero(); }));
  for (int pass = 0; pass < 3; ++pass) EXPECT_FALSE(enforce().openedGate);

  const Child libvirt = named("virtqemud");
  place(kCompute, {launcher.pid(), libvirt.pid()});
  EXPECT_FALSE(enforce().openedGate) << "a pass that raised is followed by one that checks";
  EXPECT_TRUE(probe.isRunning());
  EXPECT_TRUE(enforce().openedGate);
  EXPECT_EQ(libvirt.lockLimit(), kRaised);

  ASSERT_TRUE(eventually([&] { return !probe.isRunning(); }));
  EXPECT_EQ(probe.exitCode(), 0);
  EXPECT_FALSE(enforce().openedGate);
  EXPECT_TRUE(probeGate(options)) << "a restarted kubelet probes again";
}

TEST_F(GateTest, OpensAtOnceWhereNothingIsNeeded) {
  vmPod.lockNeeded.reset();
  startGate();
  EXPECT_TRUE(eventually([&] { return enforce().openedGate; }));
  EXPECT_TRUE(probeGate(options));
}

TEST_F(GateTest, WithoutAnAgentOneProbeFailsAndSaysWhy) {
  options.timeLimit = 50ms;
  startGate();
  EXPECT_THAT(probeGate(options).error().message,
              HasSubstr("did not raise this VM's lock limit within 0.05s"));
  EXPECT_TRUE(probeGate(options));
}

TEST_F(GateTest, LivesAsLongAsTheLauncher) {
  options.timeLimit = options.launcherTimeLimit = 0ms;
  Child launcher([this] { static const linux::Descriptor kSocket = listenAsLauncher(); });
  Child& gate = startGate();
  EXPECT_FALSE(probeGate(options));
  std::this_thread::sleep_for(5 * options.launcherInterval);
  EXPECT_TRUE(probeGate(options));

  launcher.end();
  ASSERT_TRUE(eventually([&] { return !gate.isRunning(); }));
  EXPECT_EQ(gate.exitCode(), 0);
}

TEST_F(GateTest, EndsIfNoLauncherEverListens) {
  options.launcherTimeLimit = 20ms;
  Child& gate = startGate();
  EXPECT_TRUE(eventually([&] { return !gate.isRunning(); }));
}

}  // namespace
}  // namespace vmfit::agent
