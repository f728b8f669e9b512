#include "core/api/object.h"

#include <gmock/gmock.h>

#include "core/api/mistyped.h"
#include "core/api/unit_typo.h"
#include "unit/core/api/read.h"
#include "unit/support/cluster.h"

namespace vmfit::api {
namespace {

using test::contextOf;
using test::object;
using test::objectOf;
using test::virtualMachine;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Result<std::optional<Object>> tryToRead(std::string_view yaml, bool accepted = false) {
  const manifest::Document document = manifest::parseYaml(yaml).value();
  const manifest::Value& root = document.root();
  return readObject(
      root, {.apiVersion = root.stringAt("apiVersion"), .kind = root.stringAt("kind"), .accepted = accepted});
}

std::string errorIn(std::string_view yaml) {
  const auto result = tryToRead(yaml);
  return result ? "" : result.error().message;
}

/// "PATH: MEANT" of each.
std::vector<std::string> warningsIn(std::string_view yaml, bool accepted = false) {
  const Workload workload = std::get<Workload>(tryToRead(yaml, accepted).value().value());
  std::vector<std::string> warnings;
  warnings.reserve(workload.warnings.size());
  for (const InputWarning& each : workload.warnings) warnings.push_back(each.path + ": " + each.meant);
  return warnings;
}

TEST(Objects, AWrongTypeIsNamedWithItsObjectAndPath) {
  EXPECT_EQ(
      errorIn(virtualMachine("cpu: {cores: two}")),
      "VirtualMachine default/vm: spec.template.spec.domain.cpu.cores: expected a number, found a string");
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"cpu: []", "domain.cpu: expected a map, found a list"},
      {"cpu: {cores: 1.5}", "expected a whole number from 0 to 4294967295, found 1.5"},
      {"cpu: {cores: -1}", "found -1"},
      {"cpu: {model: 486}", "put it in quotes"},
      {"memory: {guest: -1Gi}", "is negative"},
      {"memory: {guest: [4Gi]}", "expected a quantity"},
      {"memory: {guest: '${SIZE}'}", "give it with -p SIZE=VALUE"},
      {"memory: {hugepages: {pagesize: 2Mi}}", "did you mean pageSize, which is required?"},
      {"memory: {reservedOverhead: {memLock: required}}", "is not one of NotRequired, Required"},
      {"devices: {interfaces: [{}, {binding: {}}]}", "interfaces[1].binding: name is required"}};
  for (const auto& [domain, words] : cases) EXPECT_THAT(errorIn(virtualMachine(domain)), HasSubstr(words));
}

TEST(Objects, TheFirstErrorCountsAndHasItsLine) {
  const auto result = tryToRead(
      "apiVersion: v1\nkind: Node\nmetadata: {name: a}\nstatus:\n  allocatable:\n    cpu: []\n    memory: "
      "[]");
  EXPECT_THAT(result.error().message, HasSubstr("status.allocatable.cpu: "));
  EXPECT_EQ(result.error().line, 6);
}

TEST(Objects, NullIsAbsent) {
  const Workload workload = std::get<Workload>(objectOf(virtualMachine("cpu: null, memory: {guest: null}")));
  EXPECT_FALSE(workload.vm()->spec.cpu.written);
  EXPECT_FALSE(workload.vm()->spec.memory.guest);
}

TEST(Objects, AnUnknownFieldIsATypoUnlessAnApiServerHasAcceptedIt) {
  const std::string vm = virtualMachine("cpu: {socket: 2, zebra: 1}");
  EXPECT_THAT(warningsIn(vm), ElementsAre("spec.template.spec.domain.cpu.socket: sockets",
                                          "spec.template.spec.domain.cpu.zebra: "));
  EXPECT_THAT(warningsIn(vm, true), IsEmpty());
}

TEST(Objects, AnOverheadAnnotationBelongsInTheTemplate) {
  EXPECT_THAT(warningsIn(virtualMachine("", "annotations: {overhead.vmfit.io/a: 1Gi}")),
              ElementsAre(testing::EndsWith(": spec.template.metadata.annotations")));
}

TEST(Objects, ListsAndWarningsAreBounded) {
  std::string gpus;
  std::string unknown;
  for (std::size_t i = 0; i <= kMostEntries; ++i) {
    gpus += "{},";
    unknown += fmt::format("x{}: 1,", i);
  }
  EXPECT_THAT(errorIn(virtualMachine(fmt::format("devices: {{gpus: [{}]}}", gpus))),
              HasSubstr("257 entries are over the limit of 256"));
  EXPECT_EQ(warningsIn(virtualMachine(unknown)).size(), 20U);
}

TEST(Objects, WhatHasNoBearingOnSizesIsSkipped) {
  for (const std::string& yaml :
       {std::string("{apiVersion: vmoperator.vmware.com/v1, kind: VirtualMachine}"),
        std::string("{apiVersion: v1, kind: ConfigMap}"), object("Pod", "web", "spec: {}"),
        object("MutatingWebhookConfiguration", "istio", "webhooks: []")}) {
    EXPECT_FALSE(tryToRead(yaml).value().has_value()) << yaml;
  }
}

TEST(Objects, AMistypedKindIsNotSkipped) {
  EXPECT_THAT(findMistypedType("v1", "VirtualMachine").value(), HasSubstr("did you mean kubevirt.io/v1?"));
  EXPECT_THAT(findMistypedType("v1", "ResourceQouta").value(), HasSubstr("did you mean ResourceQuota?"));
  EXPECT_EQ(findMistypedType("vmoperator.vmware.com/v1", "VirtualMachine"), std::nullopt);
  EXPECT_EQ(findMistypedType("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
            std::nullopt);
}

TEST(Objects, OnlyTheAnnotationsThatVmfitActsOnAreKept) {
  const Meta meta = read(metaOf,
                         "metadata: {annotations: {vmfit.io/retry: a, "
                         "kubectl.kubernetes.io/last-applied-configuration: secret}}");
  EXPECT_THAT(meta.annotations.entries, ElementsAre(testing::Pair("vmfit.io/retry", "a")));
}

TEST(Units, AnOddSizeHasALikelyMeaning) {
  const auto meant = [](std::string_view text) {
    return likelyMeantMemory(text, Quantity::parse(text).value()).value_or("");
  };
  EXPECT_EQ(meant("4096M"), "4096Mi");
  EXPECT_EQ(meant("512m"), "512Mi");
  EXPECT_EQ(meant("64"), "64Gi");
  EXPECT_EQ(meant("2048"), "2048Mi");
  EXPECT_EQ(meant("31.2Gi"), "31949Mi");
  for (const char* deliberate : {"0", "4Gi", "1.5Gi", "500M", "32000M", "8G", "4294967296", "7Ei"})
    EXPECT_EQ(meant(deliberate), "") << deliberate;
  EXPECT_THAT(warningsIn(virtualMachine("memory: {guest: 4096M}")),
              ElementsAre("spec.template.spec.domain.memory.guest: 4096Mi"));
}

TEST(Selectors, MatchAsInKubernetes) {
  const Labels labels{{{"tier", "db"}, {"empty", ""}}};
  const auto matches = [&](std::string_view expression) {
    return read(readSelector, fmt::format("matchExpressions: [{{{}}}]", expression)).matches(labels);
  };
  EXPECT_TRUE(matches("key: tier, operator: In, values: [web, db]"));
  EXPECT_FALSE(matches("key: zone, operator: In, values: ['']"));
  EXPECT_FALSE(matches("key: tier, operator: NotIn, values: [db]"));
  EXPECT_TRUE(matches("key: zone, operator: NotIn, values: [a]"));
  EXPECT_TRUE(matches("key: empty, operator: Exists"));
  EXPECT_FALSE(matches("key: empty, operator: DoesNotExist"));
  EXPECT_TRUE(read(readSelector, "{}").matches({}));
  EXPECT_FALSE(
      read(readSelector, "{matchLabels: {tier: db}, matchExpressions: [{key: zone, operator: Exists}]}")
          .matches(labels));
  EXPECT_EQ(errorOf(readSelector, "matchExpressions: [{key: a, operator: Gt}]"),
            "matchExpressions[0].operator: \"Gt\" is not one of In, NotIn, Exists, DoesNotExist");
}

TEST(LimitRanges, ALoneMaxIsTheDefaultLimitAndRequest) {
  const LimitRange range = read(readLimitRange,
                                "spec: {limits: [{type: PersistentVolumeClaim}, {type: Container, max: "
                                "{memory: 1Gi}, min: {cpu: 1}}]}");
  ASSERT_EQ(range.items.size(), 1U);
  EXPECT_EQ(range.items[0].defaultLimit, (ResourceList{{kMemory, 1_Gi}}));
  EXPECT_EQ(range.items[0].defaultRequest, (ResourceList{{kCpu, 1000_m}, {kMemory, 1_Gi}}));
}

TEST(Policies, AnImplausibleSizeIsRefusedUnlessItIsStoredAlready) {
  EXPECT_THAT(errorOf(readPolicy, "spec: {memory: {perVM: 100Gi}}"), HasSubstr("Is the unit right?"));
  EXPECT_EQ(errorOf(readPolicy, "{metadata: {uid: u}, spec: {memory: {perVM: 100Gi}}}"), "");
  EXPECT_THAT(errorOf(readPolicy, "spec: {devices: {gpus: a}}"), HasSubstr("give exactly one of"));
  EXPECT_THAT(errorOf(readPolicy, "spec: {locksGuestMemory: PerDevice}"), HasSubstr("need `devices`"));
}

std::string quota(std::string_view name, int pods, std::string_view ns = "tenant") {
  return object("ResourceQuota", name, fmt::format("spec: {{hard: {{pods: {}}}}}", pods),
                fmt::format("namespace: {}", ns));
}

/// "NAME=PODS" of each.
std::vector<std::string> quotasIn(const Context& context, std::string_view ns) {
  std::vector<std::string> quotas;
  for (const Quota& each : context.in(ns).quotas)
    quotas.push_back(fmt::format("{}={}", each.meta.ref.name, each.hard.getOrZero("pods")));
  return quotas;
}

TEST(Contexts, FilesLieOverTheCluster) {
  Context context = contextOf({quota("b", 1), quota("a", 2), quota("a", 3, "other")});
  const auto add = [&](const std::string& yaml, Context::Clash clash) {
    return context.add(std::get<ContextObject>(objectOf(yaml)), clash);
  };
  EXPECT_TRUE(add(quota("a", 4), Context::Clash::Keep));
  EXPECT_FALSE(add(quota("c", 5), Context::Clash::Keep));
  EXPECT_TRUE(add(quota("b", 6), Context::Clash::Replace));
  EXPECT_THAT(quotasIn(context, "tenant"), ElementsAre("a=2", "b=6", "c=5"));
  EXPECT_THAT(quotasIn(context, "other"), ElementsAre("a=3"));
  EXPECT_THAT(quotasIn(context, "unknown"), IsEmpty());
}

TEST(Contexts, ForgetOnlyWhatIsRemoved) {
  Context context = contextOf({quota("a", 1), quota("b", 2), object("Node", "a", "spec: {}"),
                               object("Namespace", "tenant", "spec: {}", "labels: {team: x}")});
  context.remove({"ResourceQuota", "tenant", "a"});
  EXPECT_THAT(quotasIn(context, "tenant"), ElementsAre("b=2"));
  context.clear("ResourceQuota");
  EXPECT_THAT(quotasIn(context, "tenant"), IsEmpty());
  EXPECT_EQ(context.nodes().size(), 1U);
  EXPECT_TRUE(context.namespaceLabels("tenant").contains("team"));
  context.remove({"Namespace", "", "tenant"});
  EXPECT_THAT(context.namespaceLabels("tenant").entries,
              ElementsAre(testing::Pair("kubernetes.io/metadata.name", "tenant")));
}

}  // namespace
}  // namespace vmfit::api
