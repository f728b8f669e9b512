#include "core/resize/planner.h"

#include <gmock/gmock.h>

#include "core/api/ledger.h"
#include "core/resize/hotplug.h"
#include "core/resize/pod_size.h"
#include "unit/support/cluster.h"
#include "unit/support/pods.h"

namespace vmfit::resize {
namespace {

using namespace std::chrono_literals;
using api::kMemory;

/// A VM of 2Gi that cannot migrate, among a kubelet, an agent and a webhook that answer at once.
class ResizePlanner : public testing::Test {
 protected:
  void start() {
    api::Instance& vmi = observed_.vmi;
    vmi = {.ns = "tenant",
           .name = "vm",
           .uid = "vmi",
           .node = "a",
           .activePods = {{"pod", "a"}},
           .running = true};
    vmi.spec.architecture = "amd64";
    vmi.spec.cpu = {.sockets = 1, .cores = 1, .threads = 1, .maxSockets = 4};
    vmi.spec.memory = {.guest = 2_Gi, .maxGuest = 8_Gi};
    vmi.guestAtBoot = vmi.guestRequested = 2_Gi;
    vmi.socketsPlugged = 1;
    observed_.machine = {.request = "1", .guest = 2_Gi};
    observed_.pods = {
        {.name = "pod", .uid = "pod", .node = "a", .spec = {.containers = {{.name = "compute"}}}}};
    givePod(computeAt(vmi, {2_Gi, 1}, env()));
  }

  void defaultLimitTo(std::string_view size) {
    context_ = test::contextOf(
        {test::kubevirt("v1.9.0"),
         test::object(
             "LimitRange", "range",
             fmt::format("spec: {{limits: [{{type: Container, default: {{memory: {}}}}}]}}", size))});
  }

  /// Returns the phase and the reason with which it ends.
  std::string ask(Bytes guest) {
    observed_.machine->guest = guest;
    observed_.machine->request += "+";
    settle();
    return outcome();
  }

  /// On the VMI, so the VM's request stays what it was.
  void askForOverhead(std::string_view size) {
    observed_.vmi.spec.annotations.set("overhead.vmfit.io/tool", size);
    settle();
  }

  Wait settle() {
    for (int steps = 0; steps < 40; ++steps) {
      const ResizeStep step = next();
      if (const auto* wait = std::get_if<Wait>(&step); wait && !wait->busy) return *wait;
      takeStep(step);
    }
    ADD_FAILURE() << "it does not settle";
    return {};
  }

  void takeNextStep() { takeStep(next()); }

  /// Up to where the kubelet has accepted the pod's new size, and has yet to report it in force.
  void askUntilAllocated(Bytes guest) {
    api::Launcher& pod = observed_.pods[0];
    const api::Resources before = pod.compute;
    observed_.machine->guest = guest;
    while (pod.compute == before) takeNextStep();
    pod.inForce = before;
    pod.resizing = api::Launcher::Resizing::Allocated;
  }

  bool waits() const { return std::holds_alternative<Wait>(next()); }
  ResizeStep next() const { return nextResizeStep(observed_, {}, env()).value(); }
  Bytes request() const { return observed_.pods[0].compute.requests.getOrZero(kMemory).bytes(); }
  Bytes limit() const { return observed_.pods[0].compute.limits.getOrZero(kMemory).bytes(); }

  std::string outcome() const {
    const api::Resize& resize = observed_.record.value().resize;
    return std::string(nameOf(resize.phase)) + (resize.reason.empty() ? "" : " " + resize.reason.name());
  }

  api::Context context_ = test::contextOf({test::kubevirt("v1.9.0")});
  api::InPlace inPlace_{.overhead = true, .guest = true};
  Observed observed_{.now = std::chrono::sys_seconds(1'800'000'000s)};
  NodeFacts node_{.domain = {"vmi", true, 2_Gi, 8_Gi, 2_Gi, 2_Gi, 1, 4},
                  .memoryLimit = NodeFacts::kNoLimit,
                  .guestUsed = 1_Gi};
  bool webhookUp_ = true;

 private:
  sizing::Environment env() const {
    sizing::Environment made = sizing::makeEnvironment(context_).value();
    made.vmfit = {.inPlace = inPlace_};
    return made;
  }

  void givePod(const api::Resources& compute) {
    api::Launcher& pod = observed_.pods[0];
    pod.inForce = pod.compute = compute;
    pod.spec = withCompute(pod.spec, compute);
  }

  void takeStep(const ResizeStep& step) {
    std::visit([this](const auto& each) { take(each); }, step);
  }
  void take(const WriteRecord& step) {
    observed_.record = test::tryYaml(api::readRecord, toJson(step.record)).value();
  }
  void take(const ResizePod& step) { givePod(step.compute); }
  void take(const WriteLedger& step) { observed_.vmi.spec.annotations = step.annotations; }
  void take(const ReleaseHold& /*unused*/) { observed_.vmi.hold = api::Hold::None; }

  void take(const Wait& /*unused*/) {
    const HotplugStep step = nextHotplugStep(*observed_.record, node_);
    if (const auto* set = std::get_if<SetMemory>(&step)) {
      node_.domain.current = node_.domain.requested = set->guest;
    } else {
      observed_.record->result = std::get<api::OrderResult>(step);
    }
  }

  void take(const Commit& commit) {
    using enum InstanceWrite::Writer;
    observed_.now += 10s;
    if (!webhookUp_) return;
    api::Instance& vmi = observed_.vmi;
    vmi = steerWrite(vmi, vmi, {VmfitController, true, commit}, env());
    vmi = steerWrite(vmi, vmi, {VirtController, true}, env());
  }
};

TEST_F(ResizePlanner, WritesToTheVmiAfterEachResizeOfAPodWithAHotpluggedVolume) {
  const auto note = [&] {
    const std::string* text = observed_.vmi.spec.annotations.find("vmfit.io/pod-resized");
    return text ? *text : "none";
  };
  start();
  askForOverhead("64Mi");
  EXPECT_EQ(note(), "none");

  observed_.vmi.spec.volumes = {{.hotpluggable = true}};
  askForOverhead("128Mi");
  EXPECT_EQ(note(), fmt::format("cpu 100m, memory {}, limit 0", Quantity(request()).str()));
}

TEST_F(ResizePlanner, OrdersMemoryOnceItIsAllocatedAndNoSooner) {
  start();
  askUntilAllocated(4_Gi);
  api::Launcher& pod = observed_.pods[0];
  pod.resizing = api::Launcher::Resizing::Underway;
  EXPECT_TRUE(waits());

  pod.resizing = api::Launcher::Resizing::Allocated;
  takeNextStep();
  EXPECT_EQ(outcome(), "GrowingPod");
  EXPECT_EQ(observed_.record->order.value().guest, 4_Gi);
  EXPECT_TRUE(waits());
}

TEST_F(ResizePlanner, OrdersNothingEarlyWhileAnEarlierResizeOfThePodIsOutstanding) {
  start();
  askUntilAllocated(4_Gi);
  observed_.pods[0].inForce->requests.add(kMemory, 4_Gi);
  EXPECT_TRUE(waits());
}

TEST_F(ResizePlanner, OrdersNoSocketsEarly) {
  start();
  observed_.vmi.spec.cpu.sockets = 2;
  observed_.vmi.cpuChanging = true;
  observed_.vmi.hold = api::Hold::Resizing;
  askUntilAllocated(4_Gi);
  ASSERT_EQ(observed_.record->resize.to.guest, 4_Gi);
  EXPECT_TRUE(waits());
}

TEST_F(ResizePlanner, KeepsAnEarlyOrderWhenTheVmIsEditedAgain) {
  start();
  askUntilAllocated(4_Gi);
  takeNextStep();
  observed_.machine->guest = 3_Gi;
  observed_.machine->request += "+";
  EXPECT_TRUE(waits());
}

TEST_F(ResizePlanner, WithdrawsAnEarlyOrderIfTheKubeletNeverReports) {
  start();
  askUntilAllocated(4_Gi);
  takeNextStep();
  observed_.now += 1h;
  takeNextStep();
  EXPECT_EQ(outcome(), "NeedsRestart PodResizeTimedOut");
  EXPECT_FALSE(observed_.record->order);
  EXPECT_TRUE(observed_.record->resize.guestInDoubt);
}

// virt-handler plugs the memory a moment after the migration has ended.
TEST_F(ResizePlanner, BlamesTheMigrationForAResizeThatItsTargetHasYetToFinish) {
  context_ = test::contextOf({test::object("KubeVirt", "kubevirt",
                                           "spec: {workloadUpdateStrategy: {workloadUpdateMethods: "
                                           "[LiveMigrate]}}, status: {observedKubeVirtVersion: v1.9.0}",
                                           "namespace: kubevirt")});
  start();
  api::Instance& vmi = observed_.vmi;
  vmi.migratable = vmi.memoryChanging = true;
  vmi.spec.memory.guest = observed_.machine->guest.emplace(4_Gi);
  vmi.hold = api::Hold::Resizing;
  for (int steps = 0; steps < 3; ++steps) takeNextStep();
  ASSERT_EQ(outcome(), "ChangingGuest");

  vmi.hold = api::Hold::None;
  vmi.activePods = {{observed_.pods[0].uid = "target", "a"}};
  settle();
  EXPECT_EQ(outcome(), "HandedOver Migrated");

  vmi.memoryChanging = false;
  vmi.guestRequested = node_.domain.current = node_.domain.requested = 4_Gi;
  EXPECT_EQ(ask(4_Gi), "Resized");
  EXPECT_EQ(describeProgress(observed_.record->resize), "Resized in place: guest stays at 4Gi.");
}

TEST_F(ResizePlanner, UndoingAGrowthThatWasNotRecordedTakesTheSwitchForShrinking) {
  start();
  webhookUp_ = false;
  ASSERT_EQ(ask(6_Gi), "NeedsRestart NotRecorded");
  webhookUp_ = true;
  for (const Bytes guest : {2_Gi, 4_Gi, 2_Gi}) {
    EXPECT_EQ(ask(guest), "NeedsRestart ShrinkNotEnabled");
    EXPECT_EQ(node_.domain.current, 6_Gi);
    EXPECT_GT(request(), 6_Gi);
  }
  inPlace_.shrink = true;
  EXPECT_EQ(ask(2_Gi), "Resized");
  EXPECT_EQ(node_.domain.current, 2_Gi);
}

TEST_F(ResizePlanner, AFailedShrinkIsToldOfUntilTheVmIsEditedBack) {
  inPlace_.shrink = true;
  start();
  ASSERT_EQ(ask(4_Gi), "Resized");
  node_.guestUsed = 3_Gi;
  ASSERT_EQ(ask(2_Gi), "Failed GuestUsesMemory");
  EXPECT_THAT(describeProgress(observed_.record->resize),
              testing::HasSubstr("keeps 4Gi while it runs. Edit the VM back, or its next start has 2Gi"));
  EXPECT_TRUE(settle().shrinkUnmet);
  ask(4_Gi);
  EXPECT_FALSE(settle().shrinkUnmet);
}

TEST_F(ResizePlanner, MemoryThatHasFailedDoesNotHoldOverheadBack) {
  defaultLimitTo("3Gi");
  start();
  const Bytes before = request();
  ASSERT_EQ(ask(4_Gi), "NeedsRestart LimitTooLow");
  EXPECT_EQ(request(), before);
  askForOverhead("128Mi");
  EXPECT_EQ(request(), before + 128_Mi);
  EXPECT_EQ(outcome(), "NeedsRestart LimitTooLow");
  EXPECT_EQ(node_.domain.current, 2_Gi);
}

TEST_F(ResizePlanner, AGuestGrowsUnderADefaultLimitThatHasTheRoom) {
  defaultLimitTo("5Gi");
  start();
  EXPECT_EQ(ask(4_Gi), "Resized");
  EXPECT_EQ(limit(), 5_Gi);
}

TEST_F(ResizePlanner, APodIsNotResizedIntoALimitThatItDoesNotHave) {
  start();
  const api::Resources before = observed_.pods[0].compute;
  defaultLimitTo("8Gi");
  EXPECT_EQ(ask(4_Gi), "NeedsRestart LimitRangeDefault");
  EXPECT_THAT(observed_.record->resize.message, testing::HasSubstr("limit the memory of compute to 8Gi"));
  EXPECT_EQ(observed_.pods[0].compute, before);
}

TEST_F(ResizePlanner, OverheadLiftsADefaultLimitWhateverBecomesOfItsRange) {
  defaultLimitTo("3Gi");
  start();
  askForOverhead("128Mi");
  EXPECT_EQ(limit(), 3_Gi + 128_Mi);
  defaultLimitTo("1Gi");
  askForOverhead("256Mi");
  EXPECT_EQ(limit(), 3_Gi + 256_Mi);
  context_ = test::contextOf({test::kubevirt("v1.9.0")});
  askForOverhead("384Mi");
  EXPECT_EQ(limit(), 3_Gi + 384_Mi);

  // As after an attempt that was given up before the kubelet had answered.
  observed_.record->pod.overheadGrowth = 256_Mi;
  settle();
  EXPECT_EQ(limit(), 3_Gi + 384_Mi);
}

TEST_F(ResizePlanner, WritesNothingWhereTheWebhookDoesNotServe) {
  start();
  observed_.served = false;
  observed_.machine->guest = 4_Gi;
  observed_.vmi.spec.annotations.set(api::kLedgerAnnotation,
                                     toJson(api::Ledger{.growth = {{"rescue", 1_Gi}}}));
  observed_.vmi.spec.annotations.set("overhead.vmfit.io/tool", "1Gi");
  EXPECT_TRUE(std::holds_alternative<Wait>(next()));
}

TEST_F(ResizePlanner, LetsGoOfAVmWhoseNamespaceLeavesTheSelector) {
  start();
  observed_.machine->guest = 4_Gi;
  observed_.record = std::get<WriteRecord>(next()).record;
  observed_.vmi.hold = api::Hold::Resizing;
  observed_.served = false;
  settle();
  EXPECT_EQ(outcome(), "NeedsRestart NotServed");
  EXPECT_EQ(observed_.vmi.hold, api::Hold::None);
}

}  // namespace
}  // namespace vmfit::resize
