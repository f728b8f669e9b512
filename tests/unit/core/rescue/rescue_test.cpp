#include "core/rescue/rescue.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/api/ledger.h"
#include "core/rescue/decision.h"
#include "core/rescue/trend.h"
#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "unit/support/cluster.h"
#include "unit/support/pods.h"

namespace vmfit::rescue {
namespace {

using namespace std::chrono_literals;
using api::kMemory;
using api::RescueDecision;
using testing::HasSubstr;
using Judged = RescueDecision::Outcome;

Bytes rateOf(std::initializer_list<std::int64_t> mebibytesEachSecond) {
  Trend trend;
  Trend::Time time;
  for (const std::int64_t use : mebibytesEachSecond) trend.note(time += 1s, 1_Mi * use);
  return trend.perSecond();
}

TEST(Trend, CountsOnlyGrowthThatLasts) {
  EXPECT_EQ(rateOf({0, 3, 6, 9, 12, 15, 18}), 3_Mi);
  EXPECT_EQ(rateOf({0, 3, 6, 9}), 0_Mi);
  EXPECT_EQ(rateOf({0, 0, 50, 100, 100, 100, 100}), 0_Mi);
  EXPECT_EQ(rateOf({90, 80, 70, 60, 50, 40, 30}), 0_Mi);
}

TEST(Trend, AShortageIsLittleRoomNowOrSoon) {
  EXPECT_FALSE(isShort({"compute", 1_Gi, 992_Mi}, 32_Mi));
  EXPECT_TRUE(isShort({"compute", 1_Gi, 993_Mi}, 32_Mi));
  EXPECT_TRUE(isShort({"compute", 1_Gi, 900_Mi, 4_Mi}, 32_Mi));
  EXPECT_FALSE(isShort({"helper", 40_Mi, 30_Mi}, 32_Mi));
  EXPECT_TRUE(isShort({"helper", 40_Mi, 33_Mi}, 32_Mi));
}

/// The planner, with the API server, the resize of `compute` and the kubelet played in a few lines.
class RescueFixture {
 public:
  explicit RescueFixture(std::initializer_list<std::string> objects = {},
                         std::string_view helperRequest = "40Mi")
      : context_(test::contextOf(objects)) {
    observed.vmi = {.ns = "tenant", .uid = "vmi", .node = "a", .activePods = {{"pod", "a"}}, .running = true};
    observed.vmi.spec.labels.set(api::kRescueLabel, "true");
    observed.pods = {{.uid = "pod", .node = "a", .inForce = api::Resources{{}, {{kMemory, 1_Gi}}}}};
    pod().spec =
        test::podSpec(fmt::format("containers: [{{name: compute, resources: {{requests: {{cpu: 1, memory: "
                                  "1Gi}}, limits: {{cpu: 1, memory: 1Gi}}}}}}, "
                                  "{{name: helper, resources: {{requests: {{cpu: 1, memory: {}}}, limits: "
                                  "{{cpu: 1, memory: 60Mi}}}}}}]",
                                  helperRequest));
    rescue.request = {.instanceUid = "vmi", .podUid = "pod"};
  }

  api::Launcher& pod() { return observed.pods.front(); }
  const auto& limitRanges() const { return context_.in("tenant").limitRanges; }
  Bytes limit(std::string_view name) { return pod().spec.find(name)->resources.limits.get(kMemory)->bytes(); }
  RescueDecision decision() const { return rescue.request.verdicts.at(0); }

  void report(const std::string& name, Bytes room, Bytes perSecond = {}) {
    rescue.request.shortages = {{name, limit(name), limit(name) - room, perSecond}};
  }

  /// False if there was nothing to write.
  bool write() {
    sizing::Environment env = sizing::makeEnvironment(context_).value();
    env.vmfit = {.inPlace = {.overhead = true}};
    const RescueStep step = nextRescueStep(observed, rescue, settings, {}, env).value();
    if (const auto* judged = std::get_if<WriteDecision>(&step)) {
      rescue = {test::tryYaml(api::readRescueRequest, toJson(judged->request)).value()};
      EXPECT_EQ(rescue.request, judged->request);
    } else if (const auto* ledger = std::get_if<resize::WriteLedger>(&step)) {
      observed.vmi.spec.annotations = ledger->annotations;
      if (nodeHasRoom) pod().inForce = resize("compute", 1_Gi + share(), 1_Gi + share());
    } else if (const auto* helper = std::get_if<ResizeHelper>(&step)) {
      resize(helper->container, *helper->memory.requests.get(kMemory), *helper->memory.limits.get(kMemory));
      pod().resizing = nodeHasRoom || pod().isTurnedDown() ? api::Launcher::Resizing::Done
                                                           : api::Launcher::Resizing::Infeasible;
    }
    return !std::holds_alternative<resize::Wait>(step);
  }

  int settle() {
    int writes = 0;
    while (writes < 20 && write()) ++writes;
    EXPECT_LT(writes, 20);
    return writes;
  }

  Judged ask(const std::string& name, Bytes room, Bytes perSecond = {}) {
    report(name, room, perSecond);
    settle();
    return decision().outcome;
  }

  Bytes share() const { return rescueShareOf(observed.vmi); }

  resize::Observed observed{.now = Timestamp(1'800'000'000s)};
  RescueCase rescue;
  RescueSettings settings;
  bool nodeHasRoom = true;

 private:
  api::Resources resize(std::string_view name, const Quantity& request, const Quantity& most) {
    api::Resources& resources = pod().spec.find(name)->resources;
    resources.requests.set(kMemory, request);
    resources.limits.set(kMemory, most);
    return resources;
  }

  api::Context context_;
};

TEST(Rescue, TheStepFollowsTheRateAndCoversWhatIsMissing) {
  for (const auto& [room, perSecond, step] : std::vector<std::array<Bytes, 3>>{
           {20_Mi, 0_Mi, 128_Mi}, {90_Mi, 4_Mi, 240_Mi}, {90_Mi, 1_Gi, 512_Mi}, {50_Mi * -1, 0_Mi, 178_Mi}}) {
    RescueFixture vm;
    EXPECT_EQ(vm.ask("compute", room, perSecond), Judged::Rescued);
    EXPECT_EQ(vm.share(), step);
    EXPECT_EQ(vm.settle(), 0);
  }
}

TEST(Rescue, IgnoresWhatIsNotAboutThisVmAsItIs) {
  for (const auto change : std::initializer_list<void (*)(RescueFixture&)>{
           [](RescueFixture& vm) { vm.rescue.request.instanceUid = "earlier"; },
           [](RescueFixture& vm) { vm.rescue.request.podUid = "source"; },
           [](RescueFixture& vm) { vm.rescue.request.guest = 4_Gi; },
           [](RescueFixture& vm) { vm.rescue.request.shortages[0].limit -= 1_Mi; },
           [](RescueFixture& vm) { vm.rescue.request.shortages[0].container = "other"; },
           [](RescueFixture& vm) { vm.observed.vmi.migrating = true; },
           [](RescueFixture& vm) { vm.observed.served = false; },
           [](RescueFixture& vm) { vm.observed.vmi.spec.labels = {}; }}) {
    RescueFixture vm;
    vm.report("compute", 1_Mi);
    change(vm);
    EXPECT_EQ(vm.settle(), 0);
  }
}

TEST(Rescue, SteadyGrowthIsALeakAndStaysOneUntilARetry) {
  RescueFixture vm;
  vm.observed.machine = {.request = "1/"};
  for (int i = 0; i < 3; ++i, vm.observed.now += 30min) EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Rescued);
  EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Leak);
  EXPECT_THAT(vm.decision().message, HasSubstr("3 rescues in 90 min"));
  vm.observed.now += 100h;
  EXPECT_EQ(vm.settle(), 0);
  EXPECT_EQ(vm.share(), 384_Mi);
  vm.observed.machine->request = "1/again";
  EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Rescued);
}

TEST(Rescue, GrowthThatSlowsOrIsBriefIsNoLeak) {
  for (const int slowing : {1, 3}) {
    RescueFixture vm;
    std::chrono::seconds pause = 5min;
    for (int i = 0; i < 8; ++i, vm.observed.now += pause, pause *= slowing)
      EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Rescued);
    EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Capped);
  }
}

TEST(Rescue, WhatTheNodeRefusesIsTakenBackAndNotAskedForAgain) {
  for (const char* name : {"compute", "helper"}) {
    RescueFixture vm;
    const auto before = vm.pod().spec.containers;
    vm.nodeHasRoom = false;
    EXPECT_EQ(vm.ask(name, 1_Mi), Judged::Refused);
    EXPECT_EQ(vm.share(), 0_Mi);
    EXPECT_EQ(vm.pod().spec.containers, before);
    EXPECT_EQ(vm.settle(), 0);
  }
}

TEST(Rescue, GrowthThatOnlyThePodStillHasDoesNotSwallowTheStep) {
  RescueFixture vm;
  vm.observed.record = {.pod = {.uid = "pod", .overheadGrowth = 512_Mi}};
  EXPECT_EQ(vm.ask("compute", 20_Mi), Judged::Rescued);
  EXPECT_EQ(api::ledgerOf(vm.observed.vmi.spec.annotations)->totalGrowth(), 512_Mi + 128_Mi);
}

TEST(Rescue, DoesNotWaitForEverOnAKubeletThatIsStuckWithAHelper) {
  RescueFixture vm;
  vm.report("helper", 1_Mi);
  ASSERT_TRUE(vm.write() && vm.write());
  vm.pod().resizing = api::Launcher::Resizing::Underway;
  EXPECT_FALSE(vm.write());
  vm.observed.now += 10min;
  vm.settle();
  EXPECT_EQ(vm.decision().outcome, Judged::Refused);
  EXPECT_EQ(vm.decision().given, 30_Mi);
}

TEST(Rescue, TakesTheLargestStepThatALimitRangeAllows) {
  RescueFixture vm(
      {test::object("LimitRange", "small", "spec: {limits: [{type: Container, max: {memory: 1100Mi}}]}")});
  EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Rescued);
  EXPECT_EQ(vm.limit("compute"), 1100_Mi);
  EXPECT_EQ(vm.ask("compute", 1_Mi), Judged::Blocked);
  EXPECT_THAT(vm.decision().message, HasSubstr("LimitRange small"));
}

RC_GTEST_PROP(Rescue, GivesEachLimitOneStepAndKeepsEveryBound, ()) {
  RescueFixture vm(
      {test::object("LimitRange", "range",
                    fmt::format("spec: {{limits: [{{type: Container, maxLimitRequestRatio: {{memory: {}}}}}, "
                                "{{type: Pod, max: {{memory: {}Mi}}}}]}}",
                                *rc::gen::inRange(2, 5), *rc::gen::inRange(1084, 3000)))},
      *rc::gen::element("30Mi", "59Mi", "60Mi"));
  vm.settings.cap = 1_Mi * *rc::gen::inRange(1, 1500);
  vm.settings.helperCap = 1_Mi * *rc::gen::inRange(1, 300);
  const sizing::QosClass qos = sizing::qosClassOf(vm.pod().spec);
  std::map<std::string, Bytes> limits;

  // The agent reports between any two writes, and the planner keeps nothing from one to the next.
  for (int move = 0; move < 40; ++move) {
    const std::string name = *rc::gen::element("compute", "helper");
    if (*rc::gen::inRange(0, 3) == 0) vm.report(name, 1_Mi, 1_Mi * *rc::gen::inRange(0, 9));
    vm.observed.now += 1s * *rc::gen::inRange(0, 900);
    const std::vector<api::Shortage> told = vm.rescue.request.shortages;
    const std::vector<RescueDecision> verdicts = vm.rescue.request.verdicts;
    vm.write();
    if (vm.rescue.request.verdicts != verdicts && vm.decision().outcome == Judged::Granted) {
      const RescueDecision granted = vm.decision();
      RC_ASSERT(granted.limit == told.at(0).limit);
      RC_ASSERT(std::exchange(limits[granted.container], granted.limit) < granted.limit);
    }
    RC_ASSERT(vm.limit("compute") <= 1_Gi + vm.settings.cap);
    RC_ASSERT(vm.limit("helper") <= 60_Mi + vm.settings.helperCap);
    RC_ASSERT(vm.limit(name) >= limits[name]);
    RC_ASSERT(sizing::qosClassOf(vm.pod().spec) == qos);
    RC_ASSERT(sizing::limitRangeBreaches(vm.pod().spec, vm.limitRanges()).empty());
  }
  vm.settle();
  for (const RescueDecision& verdict : vm.rescue.request.verdicts)
    RC_ASSERT(vm.limit(verdict.container) == (verdict.container == "compute" ? 1_Gi : 60_Mi) + verdict.given);
}

}  // namespace
}  // namespace vmfit::rescue
