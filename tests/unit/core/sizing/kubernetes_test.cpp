#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/api/node.h"
#include "core/sizing/kubernetes/helper_fit.h"
#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubernetes/quota.h"
#include "unit/support/pods.h"

namespace vmfit::sizing {
namespace {

using api::Container;
using api::kCpu;
using api::kMemory;
using api::LimitRange;
using api::PodSpec;
using api::ResourceList;
using test::limited;
using test::limitRanges;
using test::quantity;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

PodSpec stored(std::string_view yaml, std::span<const LimitRange> ranges = {}) {
  PodSpec pod = test::podSpec(yaml);
  applyApiDefaults(pod);
  applyLimitRangeDefaults(pod, ranges);
  return pod;
}

std::string single(std::string_view resources) {
  return fmt::format("containers: [{{name: c, resources: {{{}}}}}]\n", resources);
}

TEST(PodTotals, AnInitContainerRunsBesideEarlierSidecarsOnly) {
  const auto sidecar = limited("s", "memory: 256Mi", "restartPolicy: Always");
  const auto init = limited("i", "memory: 2Gi");
  const auto total = [](const std::string& first, const std::string& second) {
    return podTotals(stored(fmt::format("{}overhead: {{memory: 350Mi}}\ninitContainers: [{}, {}]",
                                        single("limits: {memory: 1Gi}"), first, second)))
        .requests.getOrZero(kMemory);
  };
  EXPECT_EQ(total(sidecar, init), 2654_Mi);
  EXPECT_EQ(total(init, sidecar), 2398_Mi);
}

TEST(PodTotals, OverheadJoinsOnlyLimitsThatExist) {
  const auto pod = stored(single("limits: {memory: 1Gi}") + "overhead: {memory: 350Mi, cpu: 250m}");
  EXPECT_EQ(podTotals(pod).requests, (ResourceList{{kCpu, 250_m}, {kMemory, 1374_Mi}}));
  EXPECT_EQ(podTotals(pod).limits, (ResourceList{{kMemory, 1374_Mi}}));
  EXPECT_EQ(podCgroupMemoryLimit(pod), 1374_Mi);
}

TEST(PodTotals, ApiDefaults) {
  EXPECT_EQ(stored(single("limits: {cpu: 1u}")).containers[0].resources.requests,
            (ResourceList{{kCpu, 1_m}}));
  const auto pod = stored(single("requests: {memory: 1Gi}") + "resources: {limits: {memory: 2Gi, cpu: 2}}");
  EXPECT_EQ(pod.podLevel.requests, (ResourceList{{kCpu, 2000_m}, {kMemory, 1_Gi}}));
}

TEST(PodTotals, QosClass) {
  const auto guaranteed = single("limits: {cpu: 1, memory: 1Gi}");
  EXPECT_EQ(qosClassOf(stored(single("requests: {cpu: 0}") + "overhead: {cpu: 1}")), QosClass::BestEffort);
  EXPECT_EQ(qosClassOf(stored(guaranteed)), QosClass::Guaranteed);
  EXPECT_EQ(qosClassOf(stored(guaranteed + "initContainers: [{name: i}]")), QosClass::Burstable);
  EXPECT_EQ(qosClassOf(stored(guaranteed + "resources: {limits: {memory: 1Gi}}")), QosClass::Burstable);
}

TEST(PodTotals, Validation) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {single("requests: {memory: 2Gi}, limits: {memory: 1Gi}"), "request of 2Gi is above its limit of 1Gi"},
      {single("limits: {hugepages-2Mi: 3Mi, cpu: 1}"), "not a whole number"},
      {single("limits: {hugepages-2Mi: 4Mi}"), "need a cpu or memory value"},
      {single("requests: {example.com/gpu: 1}"), "needs an equal limit"},
      {single("requests: {cpu: 2}") + "resources: {requests: {cpu: 1}}", "below the containers' total of 2"},
      {single("requests: {cpu: 1}, limits: {cpu: 3}") + "resources: {limits: {cpu: 2}}",
       "below container c's 3"},
      {single("") + "resources: {limits: {ephemeral-storage: 1Gi}}", "cannot be set for a whole pod"}};
  for (const auto& [yaml, error] : cases)
    EXPECT_THAT(validationErrors(stored(yaml)), ElementsAre(HasSubstr(error)));
  EXPECT_THAT(validationErrors(stored(single("limits: {hugepages-2Mi: 4Mi, memory: 1Gi}"))), IsEmpty());
}

TEST(LimitRanges, ALoneMaxBecomesTheDefaultLimitAndRequest) {
  const auto pod = stored(single(""), limitRanges("{type: Container, max: {memory: 2Gi}, min: {cpu: 5m}}"));
  EXPECT_EQ(pod.containers[0].resources.requests, (ResourceList{{kCpu, 5_m}, {kMemory, 2_Gi}}));
  EXPECT_EQ(pod.containers[0].resources.limits, (ResourceList{{kMemory, 2_Gi}}));
}

TEST(LimitRanges, ReportsDefaultsThatConflict) {
  auto ranges = limitRanges("{type: Container, defaultRequest: {cpu: 1, memory: 1Gi}}");
  ranges.push_back(limitRanges("{type: Container, defaultRequest: {cpu: 1000m, memory: 2Gi}}")[0]);
  PodSpec pod = test::podSpec(single(""));
  const auto filled = applyLimitRangeDefaults(pod, ranges);
  ASSERT_EQ(filled.size(), 2);
  EXPECT_EQ(filled[0].rival, nullptr);
  EXPECT_EQ(filled[1].rival, &ranges[1]);
}

TEST(LimitRanges, BreachesInTheApiServersWords) {
  const std::vector<std::array<std::string_view, 3>> cases{
      {"type: Container, max: {memory: 2Gi}", "requests: {memory: 1Gi}, limits: {memory: 3Gi}",
       "maximum memory usage per Container is 2Gi, but limit is 3Gi"},
      {"type: Container, min: {memory: 10Mi}", "requests: {memory: 1Mi}",
       "minimum memory usage per Container is 10Mi, but request is 1Mi"},
      {"type: Container, maxLimitRequestRatio: {memory: 1.1}",
       "requests: {memory: 1000}, limits: {memory: 1101}",
       "memory max limit to request ratio per Container is 1100m, but provided ratio is 1.101000"},
      {"type: Container, maxLimitRequestRatio: {cpu: 2}", "requests: {cpu: 1}",
       "cpu max limit to request ratio per Container is 2, but no limit is specified or limit is 0"},
      {"type: Pod, max: {memory: 1Gi}", "", "maximum memory usage per Pod is 1Gi.  No limit is specified"}};
  for (const auto& [item, resources, message] : cases) {
    const auto ranges = limitRanges(fmt::format("{{{}}}", item));
    const auto breaches = limitRangeBreaches(stored(single(resources), ranges), ranges);
    ASSERT_EQ(breaches.size(), 1) << message;
    EXPECT_EQ(breaches[0].message(), message);
  }
}

TEST(LimitRanges, TheRatioIsTestedInFloatingPoint) {
  EXPECT_TRUE(exceedsRatio(1000_Mi, 4030_Mi, quantity("4.03")));
  EXPECT_FALSE(exceedsRatio(1000_Mi, 1100_Mi, quantity("1.1")));
  EXPECT_FALSE(exceedsRatio(quantity("1Ei"), quantity("2Ei"), quantity("2")));
}

TEST(LimitRanges, RefusesWhatTheApiServerWouldNotStore) {
  const auto error = [](std::string_view item) {
    return test::tryYaml(api::readLimitRange, fmt::format("spec: {{limits: [{{{}}}]}}", item))
        .error()
        .message;
  };
  EXPECT_THAT(error("type: container"), HasSubstr("is not one of Container, Pod"));
  EXPECT_THAT(error("type: Pod, maxLimitRequestRatio: {cpu: 0.5}"), HasSubstr("at least 1"));
  EXPECT_THAT(error("type: Pod, min: {cpu: 2}, max: {cpu: 1}"), HasSubstr("2 is above the max, 1"));
  EXPECT_THAT(limitRanges("{type: PersistentVolumeClaim}, {type: openshift.io/Image}")[0].items, IsEmpty());
}

api::Quota quotaOf(std::string_view yaml) { return test::tryYaml(api::readQuota, yaml).value(); }

TEST(Quotas, ChargesEachKey) {
  const auto quota =
      quotaOf(R"(spec: {hard: {memory: 1, limits.memory: 1, limits.cpu: 1, pods: 1, services: 1,
    hugepages-2Mi: 1, requests.example.com/gpu: 1, limits.example.com/gpu: 1, example.com/gpu: 1}})");
  const auto pod = stored(single("limits: {memory: 1Gi, hugepages-2Mi: 4Mi, example.com/gpu: 2}") +
                          "overhead: {memory: 350Mi}");
  EXPECT_EQ(quotaCharge(quota, pod), (ResourceList{{"memory", 1374_Mi},
                                                   {"limits.memory", 1374_Mi},
                                                   {"pods", Quantity::of(1)},
                                                   {"hugepages-2Mi", 4_Mi},
                                                   {"requests.example.com/gpu", Quantity::of(2)}}));
}

TEST(Quotas, TheSpecWinsOverAStaleStatus) {
  const auto quota = quotaOf("{spec: {hard: {cpu: 2}}, status: {hard: {cpu: 1}, used: {cpu: 500m}}}");
  EXPECT_EQ(quota.hard, (ResourceList{{kCpu, 2000_m}}));
  EXPECT_EQ(quota.used, (ResourceList{{kCpu, 500_m}}));
  EXPECT_FALSE(quotaOf("spec: {hard: {cpu: 2}}").used);
}

TEST(Quotas, EveryContainerMustStateWhatIsCounted) {
  const auto quota = quotaOf("spec: {hard: {limits.cpu: 1, requests.cpu: 1, limits.ephemeral-storage: 1}}");
  const auto yaml =
      single("requests: {cpu: 1}") + "initContainers: [{name: i, resources: {requests: {cpu: 0}}}]\n";
  const auto missing = missingForQuota(quota, stored(yaml));
  ASSERT_EQ(missing.size(), 1);
  EXPECT_EQ(missing[0].key, "limits.cpu");
  EXPECT_THAT(missing[0].containers, ElementsAre("c", "i"));
  EXPECT_THAT(missingForQuota(quota, stored(yaml + "resources: {limits: {memory: 1Gi}}")), IsEmpty());
}

TEST(Quotas, Scopes) {
  const auto pod = stored(single("requests: {cpu: 1}") + "priorityClassName: high");
  const auto priority = [](std::string_view rest) {
    return quotaOf(fmt::format(
        "spec: {{scopeSelector: {{matchExpressions: [{{scopeName: PriorityClass, {}}}]}}}}", rest));
  };
  EXPECT_TRUE(inScope(quotaOf("spec: {scopes: [NotTerminating, NotBestEffort, PriorityClass]}"), pod));
  EXPECT_FALSE(inScope(quotaOf("spec: {scopes: [NotBestEffort, Terminating]}"), pod));
  EXPECT_TRUE(inScope(priority("operator: In, values: [high]"), pod));
  EXPECT_FALSE(inScope(priority("operator: DoesNotExist"), pod));
}

TEST(Nodes, AllocatableDefaultsToCapacity) {
  const auto node =
      test::tryYaml(api::readNode, "{spec: {unschedulable: true}, status: {capacity: {cpu: 4}}}");
  EXPECT_EQ(node->allocatable, (ResourceList{{kCpu, 4000_m}}));
  EXPECT_TRUE(node->unschedulable);
}

constexpr std::string_view kAttachment =
    "containers: [{name: hotplug-disk, resources: {requests: {cpu: 10m, memory: 2M}, limits: {cpu: 100m, "
    "memory: 80M}}}]";

std::string launcher(
    std::string_view compute,
    std::string_view helper = "requests: {cpu: 5m, memory: 35M}, limits: {cpu: 15m, memory: 60M}") {
  return fmt::format(
      "containers: [{{name: compute, resources: {{{}}}}}]\n"
      "initContainers: [{{name: log, restartPolicy: Always, resources: {{{}}}}}]",
      compute, helper);
}

/// The changes, then the obstacles.
std::vector<std::string> fitting(std::string_view yaml, std::string_view items) {
  const auto ranges = limitRanges(items);
  PodSpec pod = stored(yaml, ranges);
  const auto fit = fitHelpers(pod, pod.find("compute") ? HelperPod::Launcher : HelperPod::Other, ranges);
  std::vector<std::string> lines;
  std::ranges::transform(fit.changes, std::back_inserter(lines), &HelperChange::describe);
  lines.insert(lines.end(), fit.obstacles.begin(), fit.obstacles.end());
  return lines;
}

TEST(HelperFit, ARatioRaisesTheRequestByTheLeast) {
  EXPECT_THAT(fitting(kAttachment, "{type: Container, maxLimitRequestRatio: {memory: 2}}"),
              ElementsAre("hotplug-disk: memory request 2M -> 40M"));
  EXPECT_THAT(
      fitting(kAttachment, "{type: Pod, maxLimitRequestRatio: {cpu: 1.5, memory: 1.5}}"),
      ElementsAre("hotplug-disk: cpu request 10m -> 67m", "hotplug-disk: memory request 2M -> 53333334"));
  EXPECT_THAT(fitting(kAttachment, ""), IsEmpty());
}

TEST(HelperFit, LowersACpuLimitButNeverAMemoryLimit) {
  EXPECT_THAT(
      fitting(kAttachment, "{type: Container, max: {cpu: 50m, memory: 64M}}"),
      ElementsAre("hotplug-disk: cpu limit 100m -> 50m", HasSubstr("a memory limit is never lowered")));
  EXPECT_THAT(fitting(launcher("limits: {cpu: 2}"), "{type: Pod, max: {cpu: 2010m}}"),
              ElementsAre("log: cpu limit 15m -> 10m"));
}

TEST(HelperFit, MeetsAPodMinimum) {
  EXPECT_THAT(fitting(launcher("requests: {memory: 1Gi}"), "{type: Pod, min: {memory: 100M}}"),
              ElementsAre("log: memory limit 60M -> 100M"));
}

TEST(HelperFit, GivesABareSidecarValuesThatItCanLiveWith) {
  EXPECT_THAT(
      fitting(launcher("limits: {memory: 1Gi}", ""), "{type: Container, maxLimitRequestRatio: {memory: 2}}"),
      ElementsAre("log: memory request none -> 32M", "log: memory limit none -> 64M"));
}

TEST(HelperFit, RaisesADefaultLimitThatIsBelowTheRequest) {
  EXPECT_THAT(fitting(single("requests: {memory: 60M}"), "{type: Container, default: {memory: 50M}}"),
              ElementsAre("c: memory limit 50M -> 60M"));
}

TEST(HelperFit, LeavesComputeAloneAndSaysSo) {
  EXPECT_THAT(fitting(launcher("requests: {cpu: 1}"), "{type: Container, maxLimitRequestRatio: {cpu: 3}}"),
              ElementsAre(HasSubstr("no limit is specified or limit is 0; compute is sized by the VM")));
}

TEST(HelperFit, KeepsALaunchersQosClass) {
  const auto pod = launcher("limits: {cpu: 1, memory: 1Gi}");
  EXPECT_THAT(fitting(pod, "{type: Container, min: {cpu: 100m, memory: 100M}}"),
              testing::Contains("log: cpu limit 15m -> 101m"));
  EXPECT_EQ(fitting(pod, "{type: Container, maxLimitRequestRatio: {cpu: 1, memory: 1}}").at(0),
            "fitting the helpers would turn a Burstable pod into a Guaranteed one");
}

bool chance(int percent) { return *rc::gen::resize(100, rc::gen::inRange(0, 100)) < percent; }

Quantity someAmount(std::string_view resource, int least, int most) {
  const int count = *rc::gen::resize(100, rc::gen::inRange(least, most));
  return resource == kCpu ? Quantity(1_m * count) : Quantity(1_M * count);
}

std::vector<LimitRange> someRanges(bool withPodType) {
  std::vector<LimitRange> ranges(*rc::gen::element(1U, 2U));
  for (LimitRange& range : ranges) {
    auto& item = range.items.emplace_back();
    if (withPodType && chance(50)) item.type = LimitRange::Type::Pod;
    for (const auto resource : {kCpu, kMemory}) {
      if (chance(40)) item.min.set(resource, someAmount(resource, 1, 150));
      if (chance(30)) item.max.set(resource, someAmount(resource, 150, 900));
      if (chance(50))
        item.maxRatio.set(resource, Quantity::ofMilli(*rc::gen::element(1000, 1100, 1500, 2000, 4030)));
    }
  }
  return ranges;
}

PodSpec somePod(HelperPod kind) {
  PodSpec pod;
  const bool guaranteed = chance(20);
  for (const auto role :
       {Container::Role::Sidecar, Container::Role::Init, Container::Role::App, Container::Role::App}) {
    if (role != Container::Role::App && chance(50)) continue;
    Container container{.name = fmt::format("c{}", pod.containers.size()), .role = role};
    for (const auto resource : {kCpu, kMemory}) {
      const Quantity request = someAmount(resource, 1, 60);
      if (guaranteed || chance(85)) container.resources.requests.set(resource, request);
      if (guaranteed || chance(85))
        container.resources.limits.set(resource,
                                       guaranteed ? request : request + someAmount(resource, 0, 90));
    }
    pod.containers.push_back(container);
  }
  if (kind == HelperPod::Launcher)
    pod.containers.back() = {.name = "compute", .resources = {.limits = {{kCpu, 150_m}, {kMemory, 150_M}}}};
  applyApiDefaults(pod);
  return pod;
}

bool isAdmitted(const PodSpec& pod, std::span<const LimitRange> ranges) {
  return limitRangeBreaches(pod, ranges).empty() && validationErrors(pod).empty();
}

RC_GTEST_PROP(HelperFit, FitsOrSaysWhyAndKeepsItsPromises, ()) {
  const auto kind = *rc::gen::element(HelperPod::Launcher, HelperPod::Other);
  const auto ranges = someRanges(true);
  const PodSpec before = somePod(kind);
  PodSpec pod = before;
  const HelperFit fit = fitHelpers(pod, kind, ranges);

  RC_ASSERT(fit.obstacles.empty() == isAdmitted(pod, ranges));
  RC_ASSERT(validationErrors(pod).empty());
  RC_ASSERT(fit.changes.empty() == (pod.containers == before.containers));
  if (isAdmitted(before, ranges)) RC_ASSERT(fit.changes.empty());
  if (kind == HelperPod::Launcher) RC_ASSERT(qosClassOf(pod) == qosClassOf(before));
  for (const auto& change : fit.changes) {
    RC_ASSERT(change.container != "compute");
    if (change.isLimit && change.resource == kMemory) RC_ASSERT(change.from < change.to);
  }
  const HelperFit again = fitHelpers(pod, kind, ranges);
  for (const auto& obstacle : fit.obstacles) RC_LOG() << obstacle << '\n';
  for (const auto& change : fit.changes) RC_LOG() << change.describe() << '\n';
  for (const auto& change : again.changes) RC_LOG() << "again " << change.describe() << '\n';
  RC_ASSERT(again.changes.empty());
}

TEST(HelperFit, APodThatWouldBeSlowToFitIsLeftAsItIs) {
  const auto ranges = test::limitRanges("{type: Container, max: {cpu: 1}}");
  const auto helpers = [](std::size_t count) {
    return PodSpec{.containers = {count, {.name = "helper", .resources = {.limits = {{kCpu, 2000_m}}}}}};
  };
  PodSpec largest = helpers(256);
  EXPECT_TRUE(fitHelpers(largest, HelperPod::Other, ranges).obstacles.empty());
  PodSpec tooLarge = helpers(257);
  const HelperFit fit = fitHelpers(tooLarge, HelperPod::Other, ranges);
  EXPECT_TRUE(fit.changes.empty());
  EXPECT_THAT(fit.obstacles, testing::ElementsAre(testing::HasSubstr("over the limit of 512")));
}

RC_GTEST_PROP(HelperFit, AlwaysFitsContainerRangesThatLeaveRoom, ()) {
  PodSpec pod = somePod(HelperPod::Other);
  RC_ASSERT(fitHelpers(pod, HelperPod::Other, someRanges(false)).obstacles.empty());
}

RC_GTEST_PROP(HelperFit, NoChangeCouldBeOneUnitSmaller, ()) {
  const auto ranges = someRanges(true);
  PodSpec pod = somePod(HelperPod::Other);
  const HelperFit fit = fitHelpers(pod, HelperPod::Other, ranges);
  RC_PRE(fit.obstacles.empty());
  for (const auto& change : fit.changes) {
    // A new limit is generous on purpose, and a request of zero keeps it from becoming the request.
    if (!change.from && (change.isLimit || change.to.isZero())) continue;
    const Quantity unit = change.resource == kCpu ? Quantity(1_m) : Quantity(Bytes(1));
    PodSpec less = pod;
    auto& resources = less.find(change.container)->resources;
    (change.isLimit ? resources.limits : resources.requests)
        .add(change.resource, unit * (change.from < change.to ? -1 : 1));
    RC_LOG() << change.describe() << '\n';
    RC_ASSERT(!isAdmitted(less, ranges));
  }
}

}  // namespace
}  // namespace vmfit::sizing
