// What each seed must be read as.

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "app/webhook/review.h"
#include "busy_cluster.h"
#include "core/api/ledger.h"
#include "core/base/quantity.h"
#include "io/kube/config.h"
#include "io/launcher/protocol.h"
#include "io/linux/cgroup.h"
#include "io/linux/process.h"
#include "scratch.h"
#include "seed.h"
#include "unit/core/manifest/trace.h"

namespace vmfit::fuzz {
namespace {

using manifest::Trace;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Seeds, Quantities) {
  const auto valueOf = [](const char* name) { return Quantity::parse(seed(name)).value().value(); };
  EXPECT_EQ(valueOf("quantity/1"), (4_Gi).count());
  EXPECT_EQ(valueOf("quantity/2"), 1500);
  EXPECT_EQ(valueOf("quantity/3"), -1);
  EXPECT_EQ(valueOf("quantity/4"), INT64_MAX);
  EXPECT_EQ(valueOf("quantity/5"), 1);
}

TEST(Seeds, AnchorsTagsAndAnUnrenderedDocument) {
  const Trace trace(seed("reader/anchors.yaml"));
  EXPECT_THAT(trace.events, ElementsAre("1: kubevirt.io/v1 VirtualMachineInstance", "12: unrendered"));
  EXPECT_THAT(trace.objects.at(0), HasSubstr(R"("labels":{"db":"010","data":"hi"})"));
  EXPECT_THAT(trace.objects.at(0),
              HasSubstr(R"({"cores":2,"sockets":10,"threads":1,"dedicatedCpuPlacement":true})"));
  EXPECT_THAT(trace.objects.at(0), HasSubstr(R"("limits":{"cpu":0.5,"memory":1000000000})"));
}

TEST(Seeds, ATemplateInAListThatIsCutAfterEachItem) {
  const Trace trace(seed("reader/list.yaml"), {.parameters = {{"MEMORY", "2Gi"}}, .runBytes = 1});
  EXPECT_THAT(trace.events, ElementsAre("3: v1 LimitRange", "parameter MEMORY", "parameter CPU",
                                        "parameter KEY", "11: kubevirt.io/v1 VirtualMachine"));
  EXPECT_THAT(trace.objects.at(1), HasSubstr(R"("vm-${KEY}")"));
  EXPECT_THAT(trace.objects.at(1), HasSubstr(R"({"cpu":{"cores":2},"memory":{"guest":"2Gi"}})"));
}

TEST(Seeds, BlockScalarsAndNestedLists) {
  EXPECT_EQ(toJson(manifest::parseYaml(seed("reader/simple.yaml")).value().root()),
            R"({"a":[{"b":"text\n\n  more\n","c":"d"},[{},null]],"f":"g"})");
}

TEST(Seeds, ATypedListInAStreamOfJson) {
  const Trace trace(seed("reader/typed-list.json"));
  EXPECT_THAT(trace.events, ElementsAre("2: v1 ResourceQuota", "3: v1 ResourceQuota", "4: v1 Namespace"));
  EXPECT_THAT(trace.objects,
              ElementsAre(HasSubstr("aé"), HasSubstr(R"({"pods":10})"), HasSubstr("Namespace")));
}

TEST(Seeds, BrokenUtf16IsNamed) {
  EXPECT_THAT(Trace(seed("reader/broken-utf16-after-text")).events,
              testing::Contains(HasSubstr("not valid UTF-16")));
}

TEST(Seeds, Ledgers) {
  const api::Ledger field = api::parseLedger(seed("ledger/field.json")).value();
  EXPECT_EQ(field.total, 1_Gi);
  EXPECT_EQ(field.owedToPod(), 128_Mi);
  EXPECT_TRUE(field.gated);
  const api::Ledger onPod = api::parseLedger(seed("ledger/on-pod.json")).value();
  EXPECT_EQ(onPod.owedToPod(), Bytes(7));
  EXPECT_TRUE(onPod.setMemLock && onPod.gatedTarget);
}

TEST(Seeds, Kubeconfigs) {
  const auto load = [](const char* name) {
    return kube::loadConfig({.kubeconfig = seedPath(name)}, {}).value();
  };
  const kube::Config files = load("kubeconfig/files.json");
  EXPECT_EQ(files.user.certificate.file, seedPath("kubeconfig/u.crt"));
  EXPECT_EQ(files.user.key.data, "key");
  const kube::Config plugin = load("kubeconfig/plugin.yaml");
  EXPECT_EQ(plugin.cluster.server, "https://127.0.0.1:6443");
  EXPECT_EQ(plugin.ns, "shop");
  EXPECT_THAT(plugin.user.exec.value().arguments, ElementsAre(seedPath("kubeconfig/./login"), "--quiet"));
}

TEST(Seeds, RepliesOfALauncher) {
  const auto read = [](const char* name) {
    const std::string message = seed(name);
    return launcher::readLauncherReply(std::string(4, '\0') + static_cast<char>(message.size()) + message)
        .value();
  };
  EXPECT_EQ(read("launcher/answer.pb").json, R"({"Spec":{}})");
  EXPECT_EQ(read("launcher/refusal.pb").refusal, "no room");
  const resize::Domain domain = launcher::readDomain(seed("launcher/domain.json")).value();
  EXPECT_EQ(domain.current, 2_Gi + 2_Mi);
  EXPECT_EQ(domain.vcpus, 1);
  EXPECT_EQ(launcher::readGuestStatistics(seed("launcher/statistics.json")).value().used, 1_Ki * 1'500'000);

  launcher::GrpcStatus status;
  const std::string trailers = seed("launcher/trailers.txt");
  for (std::string_view rest = trailers; !rest.empty();) status.note(takeUntil(rest, '\n'));
  EXPECT_EQ(status.check("GetDomain").error().message, "the launcher does not serve GetDomain");
}

TEST(Seeds, FilesOfACgroup) {
  const Scratch folder;
  const std::string files = seed("cgroup/launcher");
  std::string_view rest = files;
  for (const char* name : {"memory.stat", "memory.max", "memory.events", "memory.pressure", "cgroup.procs"})
    folder.write(name, takeUntil(rest, '\f'));
  const linux::Cgroup cgroup(linux::Directory::open(folder.path()).value());
  EXPECT_EQ(cgroup.unreclaimable(), 1_Gi + 4_Ki + Bytes(8'192'000) - 1_Ki);
  EXPECT_EQ(cgroup.memoryLimit(), 2_Gi);
  EXPECT_EQ(cgroup.oomKills(), 1);
  EXPECT_THAT(cgroup.processes(), ElementsAre(7));
}

TEST(Seeds, AdmissionReviews) {
  const api::Context cluster = busyCluster("v1.9.0", "ReservedOverheadMemlock");
  const admission::AdmissionSettings settings{
      {.agent = true, .inPlace = {.overhead = true, .guest = true, .shrink = true}}, {"image"}, "controller"};
  const auto mutate = [&](const char* name) {
    webhook::Review review = webhook::decodeReview(seed(name)).value();
    review.request.controllerAlive = true;
    admission::Decision decision = admission::mutate(review.request, cluster, settings);
    EXPECT_TRUE(decision.allowed && !decision.unchecked) << name;
    return decision;
  };
  EXPECT_EQ(mutate("admission/vm.json").patch, "");
  EXPECT_EQ(mutate("admission/instancetype.json").patch, "");
  EXPECT_THAT(mutate("admission/vmi.json").patch, HasSubstr("policy/vdpa"));
  EXPECT_THAT(mutate("admission/launcher.json").patch, HasSubstr("ledger-applied"));
  EXPECT_THAT(mutate("admission/hotplug.json").patch, HasSubstr("annotation/backup"));
  EXPECT_THAT(mutate("admission/commit.json").patch, HasSubstr("/status/memory"));
  EXPECT_THAT(mutate("admission/kata.json").warnings,
              ElementsAre(HasSubstr("default-memory remedy does not work"),
                          HasSubstr("pod-limit remedy does not work")));
}

}  // namespace
}  // namespace vmfit::fuzz
