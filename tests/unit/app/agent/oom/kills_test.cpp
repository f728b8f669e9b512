#include <gmock/gmock.h>

#include "app/agent/oom/kill_records.h"
#include "core/api/field.h"
#include "unit/app/agent/fixture.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;
using api::Kill;

constexpr Timestamp kStart{1'800'000'000s};
constexpr const char* kRunning = "{running: {}}";

std::string killedAt(Timestamp time, std::string_view id) {
  return fmt::format(
      "{{terminated: {{reason: OOMKilled, containerID: 'containerd://{}', finishedAt: '{}'}}}}", id,
      formatTimestamp(time));
}

class Kills : public NodeTest {
 protected:
  void SetUp() override {
    for (const std::string& cgroup : {kPod, kCompute, kPod + "/c1"}) count(cgroup, 0, 0);
    cgroupFiles.write(kPod + "/memory.max", "4096\n");
    showPod(kRunning, kRunning, kStart);
    follow();
  }

  void follow() { detector.follow(std::array{std::make_shared<const VmPod>(vmPod)}, kStart); }

  void count(const std::string& cgroup, int limitsHit, int kills) const {
    cgroupFiles.write(cgroup + "/memory.events",
                      fmt::format("max 7\noom {}\noom_kill {}\n", limitsHit, kills));
  }

  void showPod(std::string_view compute, std::string_view console, Timestamp now,
               std::string_view phase = "Running") {
    const std::string text = fmt::format(R"(
metadata:
  uid: 1234-ab
  ownerReferences: [{{kind: VirtualMachineInstance, name: db, uid: u1, controller: true}}]
spec:
  containers: [{{name: compute, resources: {{limits: {{memory: 3Gi}}}}}}]
  initContainers: [{{name: console, resources: {{limits: {{memory: 60M}}}}}}]
status:
  phase: {}
  containerStatuses:
  - {{name: compute, containerID: 'containerd://c0', state: {}, resources: {{limits: {{memory: 2Gi}}}}}}
  initContainerStatuses: [{{name: console, containerID: 'containerd://c1', state: {}}}]
)",
                                         phase, compute, console);
    api::Launcher pod = api::readWith(api::readLauncher, manifest::parseYaml(text).value().root()).value();
    pod.ns = vmPod.ns;
    pod.name = vmPod.pod;
    detector.notePod({pod.ns, pod.name}, &pod, now);
  }

  Kill onlyKill() {
    const KillDetector::OomKills oomKills = detector.takeKills();
    EXPECT_EQ(oomKills.size(), 1);
    return oomKills.at(0).kill;
  }

  Kill noticed(Timestamp now = kStart + 1h) {
    EXPECT_EQ(detector.takeNotices(now), 1);
    return onlyKill();
  }

  const linux::CgroupTree tree = cgroups();
  KillDetector detector{tree, "n1"};
};

TEST_F(Kills, AContainersLimitIsTheOneInForce) {
  count(kCompute, 1, 1);
  count(kPod, 1, 1);
  const Kill kill = noticed();
  EXPECT_EQ(kill.container, "compute");
  EXPECT_EQ(kill.limit, Kill::Limit::Container);
  EXPECT_EQ(kill.containerLimit, 2_Gi);
  EXPECT_EQ(kill.podLimit, 4_Ki);
}

TEST_F(Kills, ThePodsOwnCounterBlamesThePodsLimit) {
  cgroupFiles.write(kPod + "/memory.events.local", "oom 1\n");
  count(kPod, 1, 1);
  EXPECT_EQ(noticed().limit, Kill::Limit::Pod);
}

TEST_F(Kills, AKillWithNoLimitHitIsTheNodes) {
  count(kPod, 0, 1);
  EXPECT_EQ(noticed().limit, Kill::Limit::Node);
}

TEST_F(Kills, AVictimWhoseCgroupHasGoneIsStillNamed) {
  std::filesystem::remove_all(cgroupFiles.at(kPod + "/c1"));
  count(kPod, 1, 1);
  const Kill kill = noticed();
  EXPECT_EQ(kill.container, "console");
  EXPECT_EQ(kill.containerLimit, 60_M);
}

TEST_F(Kills, ReclaimIsNoKillAndAGroupsKillIsOne) {
  count(kPod, 0, 0);
  EXPECT_EQ(detector.takeNotices(kStart), 1);
  EXPECT_THAT(detector.takeKills(), testing::IsEmpty());
  count(kPod, 1, 1);
  noticed(kStart);
  count(kPod, 1, 6);
  detector.takeNotices(kStart + 1s);
  EXPECT_THAT(detector.takeKills(), testing::IsEmpty());
}

TEST_F(Kills, TheSamplesAreFromBeforeTheKill) {
  const auto sample = [&](int minute) {
    detector.noteSample(vmPod, {.breakdown = api::Breakdown{.tmpfs = 1_Mi * minute}}, kStart + minute * 1min);
  };
  for (int minute = 1; minute <= 20; ++minute) sample(minute);
  count(kPod, 1, 1);
  sample(21);
  const Kill kill = onlyKill();
  EXPECT_EQ(kill.lastSample, (api::PastBreakdown{{.tmpfs = 20_Mi}, 1min}));
  EXPECT_EQ(kill.earlierSample, (api::PastBreakdown{{.tmpfs = 8_Mi}, 13min}));
}

TEST_F(Kills, AStatusIsToldOnce) {
  showPod(killedAt(kStart + 9s, "c0"), kRunning, kStart + 10s);
  showPod(killedAt(kStart + 9s, "c0"), "{terminated: {reason: Completed}}", kStart + 11s);
  const Kill kill = onlyKill();
  EXPECT_EQ(kill.time, kStart + 9s);
  EXPECT_EQ(kill.limit, Kill::Limit::Unknown);
}

TEST_F(Kills, APodThatHasEndedIsReadOnceMoreAndThenLetGo) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto whileRunning = descriptors();
  count(kCompute, 1, 1);
  count(kPod, 1, 1);
  showPod("{terminated: {reason: Error}}", kRunning, kStart + 10s, "Failed");
  EXPECT_EQ(onlyKill().limit, Kill::Limit::Container);
  detector.noteSample(vmPod, {}, kStart + 20s);
  EXPECT_EQ(descriptors(), whileRunning - 1);
}

TEST_F(Kills, AWatchThatCouldNotBeMadeIsTriedAgain) {
  detector.notePod({vmPod.ns, vmPod.pod}, nullptr, kStart);
  std::filesystem::remove(cgroupFiles.at(kPod + "/memory.events"));
  showPod(kRunning, kRunning, kStart);
  follow();
  count(kPod, 0, 0);
  detector.takeNotices(kStart);
  detector.noteSample(vmPod, {}, kStart);
  count(kPod, 1, 1);
  EXPECT_EQ(noticed().limit, Kill::Limit::Container);
}

TEST_F(Kills, KatasSandboxIsInNoContainer) {
  vmPod.vm.clear();
  follow();
  std::filesystem::remove_all(cgroupFiles.at(kCompute));
  count(kPod, 1, 1);
  EXPECT_EQ(noticed().container, "");
}

Kill killOf(std::string container, std::string id, std::chrono::seconds after, Kill::Limit limit = {}) {
  return {.time = kStart + after,
          .pod = "p",
          .podUid = "u",
          .container = std::move(container),
          .containerId = std::move(id),
          .limit = limit};
}

api::KillRecord recordOf(std::initializer_list<Kill> kills, std::string vm = "db") {
  api::KillRecord record{.vm = std::move(vm), .last = *kills.begin()};
  for (const Kill& kill : kills) record = withKill(record, kill);
  for (const Kill& kill : kills) EXPECT_EQ(withKill(record, kill), record) << "told again";
  return record;
}

TEST(KillRecords, TheStatusNamesWhatTheCountersCouldNot) {
  const auto record = recordOf({killOf("", "", 0s, Kill::Limit::Pod), killOf("compute", "c0", 20s)});
  EXPECT_EQ(record.count, 1);
  EXPECT_EQ(record.last, killOf("compute", "c0", 0s, Kill::Limit::Pod));
}

TEST(KillRecords, AHelperKilledWithTheVmDoesNotHideIt) {
  const Kill vm = killOf("compute", "c0", 1s);
  EXPECT_EQ(recordOf({vm, killOf("console", "c1", 2s)}).last, vm);
  EXPECT_EQ(recordOf({killOf("console", "c1", 0s), vm}).last, vm);
}

TEST(KillRecords, EachRunOfAHelperAndEachSandboxCounts) {
  EXPECT_EQ(recordOf({killOf("console", "c1", 0s), killOf("console", "c2", 10s)}).count, 2);
  EXPECT_EQ(recordOf({killOf("", "", 0s), killOf("", "", 20s)}, "").count, 2);
}

TEST(KillRecords, AreReadAsTheyWereWritten) {
  api::KillRecord record{"tenant", "7", "db",   "db",
                         "u0",     3,   kStart, killOf("compute", "c0", 9s, Kill::Limit::Node)};
  record.last.podPeak = 3_Gi;
  record.last.lastSample = {{1_Gi, 2_Mi, 3_Mi, 4_Mi, 5_Mi, 6_Mi, 7_Mi}, 8s};
  EXPECT_EQ(api::readWith(api::readKillRecord, manifest::parseJson(toJson(record))->root()).value(), record);
}

TEST(KillRecords, TheLongestPodNameStillGivesAName) {
  const api::KillRecord record{.last = {.pod = "abcde--" + std::string(246, 'x')}};
  EXPECT_EQ(record.name(), "kata." + std::string(246, 'x'));
}

TEST(KillRecords, ANodeKeepsOnlyItsNewest) {
  std::vector<Expiring> records{{{.name = "elsewhere"}, "n2", kStart - 1h}};
  for (int i = 0; i <= 100; ++i) records.push_back({{.name = std::to_string(i)}, "n1", kStart + i * 1s});
  EXPECT_THAT(expiredAmong(records, "n1", kStart), testing::ElementsAre(api::ObjectRef{.name = "0"}));
}

}  // namespace
}  // namespace vmfit::agent
