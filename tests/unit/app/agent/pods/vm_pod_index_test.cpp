#include "app/agent/pods/vm_pod_index.h"

#include <gmock/gmock.h>

#include "core/manifest/document.h"
#include "io/daemon/context_cache.h"
#include "unit/app/agent/fixture.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::string_view kPolicy = R"(
apiVersion: vmfit.io/v1alpha1
kind: OverheadPolicy
metadata: {name: nics}
spec:
  devices: {bindingPlugin: offload}
  locksGuestMemory: PerDevice
)";

constexpr std::string_view kLauncher = R"(
apiVersion: v1
kind: Pod
metadata:
  name: virt-launcher-db-x
  namespace: tenant
  uid: pod-1
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: vmi-1}
  ownerReferences: [{kind: VirtualMachineInstance, name: db, uid: vmi-1, controller: true}]
spec:
  containers:
    - {name: compute, resources: {requests: {memory: 9Gi}}}
    - {name: vmfit-gate, resources: {requests: {memory: 32Mi}}}
status:
  phase: Running
  containerStatuses:
    - {name: compute, containerID: "cri-o://c0", ready: true, state: {running: {}}}
    - {name: vmfit-gate, containerID: "cri-o://9a", ready: false, state: {running: {}}}
)";

constexpr std::string_view kVmi = R"(
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: db, namespace: tenant, uid: vmi-1}
spec:
  domain:
    memory: {guest: 8Gi}
    devices:
      interfaces: [{name: a, binding: {name: offload}}, {name: b, binding: {name: offload}}]
status:
  phase: Scheduling
  activePods: {pod-1: node-a}
)";

std::string edited(std::string_view text, std::string_view from, std::string_view to) {
  return std::string(text).replace(text.find(from), from.size(), to);
}

class VmPodIndexTest : public testing::Test {
 protected:
  template <typename T>
  static kube::Change<T> changeOf(T (*reader)(const api::Field&), std::string_view yaml) {
    return kube::readChange<T>([&](const manifest::Value& object) { return api::readWith(reader, object); },
                               manifest::parseYaml(yaml).value().root());
  }

  /// Returns the error of an object that cannot be read.
  std::optional<Error> tryPut(std::string_view yaml) {
    const manifest::Document document = manifest::parseYaml(yaml).value();
    const std::string_view kind = document.root().stringAt("kind");
    if (kind == "Pod") {
      const auto change = changeOf(api::readPossibleVmPod, yaml);
      index.applyPod(change);
      return change.error;
    }
    if (kind == "VirtualMachineInstance") {
      const auto change = changeOf(api::readInstance, yaml);
      index.applyVmi(change);
      return change.error;
    }
    const auto change = kube::readChange<api::ContextObject>(daemon::readContextObject, document.root());
    index.applyContext(kind, change);
    return change.error;
  }
  void offer(std::string_view yaml) { index.offer(changeOf(api::readInstance, yaml).value.value()); }
  void put(std::initializer_list<std::string_view> objects) {
    for (const std::string_view yaml : objects) {
      const std::optional<Error> error = tryPut(yaml);
      EXPECT_FALSE(error) << error->message;
    }
  }
  VmPodIndex::VmPods vmPods() { return index.vmPods(problems); }
  VmPod onlyPod() { return *vmPods().at(0); }

  VmPodIndex index{"node-a"};
  std::vector<Error> problems;
};

TEST_F(VmPodIndexTest, TwoDevicesNeedTwoGuestsAndOneGibibyte) {
  put({kPolicy, kLauncher, kVmi});
  const VmPod expected{.ns = "tenant",
                       .pod = "virt-launcher-db-x",
                       .podUid = "pod-1",
                       .vm = "db",
                       .computeId = "cri-o://c0",
                       .closedGateId = "cri-o://9a",
                       .lockNeeded = 17_Gi,
                       .guest = {8_Gi, 8_Gi, 8_Gi},
                       .request = 9_Gi + 32_Mi,
                       .vmiUid = "vmi-1",
                       .containers = {{"compute", "cri-o://c0"}}};
  EXPECT_EQ(onlyPod(), expected);

  put({edited(kLauncher, "ready: false", "ready: true")});
  EXPECT_EQ(onlyPod().closedGateId, "");
}

TEST_F(VmPodIndexTest, MakesRoomForHotplugAndTakesTheGuestFromTheStatus) {
  put({kPolicy, kLauncher,
       edited(kVmi, "guest: 8Gi", "guest: 16Gi, maxGuest: 32Gi") +
           "  memory: {guestAtBoot: 8Gi, guestRequested: 12Gi}\n"});
  EXPECT_EQ(onlyPod().lockNeeded, 65_Gi);
  EXPECT_EQ(onlyPod().guest, (GuestSize{8_Gi, 12_Gi, 32_Gi}));
}

TEST_F(VmPodIndexTest, CoversAnOvercommittedPassthroughVmOnAnyRelease) {
  put({kLauncher, edited(kVmi, "    devices:",
                         "    resources: {requests: {memory: 2Gi}}\n"
                         "    devices:\n      gpus: [{name: g, deviceName: example.com/gpu}]")});
  for (const char* release : {"v1.6.0", "v1.9.0", "nightly"}) {
    put(
        {fmt::format("{{apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {{name: k}}, "
                     "status: {{observedKubeVirtVersion: {}}}}}",
                     release)});
    EXPECT_EQ(onlyPod().lockNeeded, 9_Gi) << release;
  }
}

TEST_F(VmPodIndexTest, FollowsPoliciesAndNamespaces) {
  put({kLauncher, kVmi});
  EXPECT_FALSE(onlyPod().lockNeeded);
  EXPECT_FALSE(index.needsNamespaces());

  put({std::string(kPolicy) + "  namespaceSelector: {matchLabels: {tier: gold}}\n"});
  EXPECT_TRUE(index.needsNamespaces());
  EXPECT_FALSE(onlyPod().lockNeeded);
  put({"{apiVersion: v1, kind: Namespace, metadata: {name: tenant, labels: {tier: gold}}}"});
  EXPECT_EQ(onlyPod().lockNeeded, 17_Gi);
  index.applyContext("OverheadPolicy", {{"", "nics"}});
  EXPECT_FALSE(onlyPod().lockNeeded);
}

TEST_F(VmPodIndexTest, APodIsNoLauncherUnlessItsVmiSaysSo) {
  const std::vector<std::pair<std::string, std::string>> claims{
      {edited(kLauncher, "ownerReferences", "notes"), std::string(kVmi)},
      {edited(kLauncher, "controller: true", "controller: false"), std::string(kVmi)},
      {edited(kLauncher, "uid: pod-1", "uid: pod-2"), std::string(kVmi)},
      {edited(kLauncher, "name: db,", "name: other,"), std::string(kVmi)},
      {edited(kLauncher, "namespace: tenant", "namespace: other"), std::string(kVmi)},
      {edited(kLauncher, "phase: Running", "phase: Failed"), std::string(kVmi)},
      {std::string(kLauncher), edited(kVmi, "uid: vmi-1", "uid: vmi-2")},
      {std::string(kLauncher), edited(kVmi, "node-a", "node-b")}};
  for (const auto& [pod, vmi] : claims) {
    index = VmPodIndex("node-a");
    put({kPolicy, pod, vmi});
    EXPECT_THAT(vmPods(), IsEmpty()) << pod << vmi;
  }
}

TEST_F(VmPodIndexTest, NoAnnotationOrRequestMovesTheLimit) {
  const std::string annotations =
      "annotations: {overhead.vmfit.io/more: 1Ti, kubevirt.io/memory-overhead-bytes: '9'}";
  put({kPolicy, edited(edited(kLauncher, "  labels:", "  " + annotations + "\n  labels:"), "9Gi", "900Gi"),
       edited(kVmi, "uid: vmi-1", "uid: vmi-1, " + annotations)});
  EXPECT_EQ(onlyPod().lockNeeded, 17_Gi);
}

TEST_F(VmPodIndexTest, ANewPodUnderAnOldNameInheritsNothing) {
  put({kPolicy, kLauncher, kVmi, edited(kLauncher, "uid: pod-1", "uid: pod-2")});
  EXPECT_THAT(vmPods(), IsEmpty());
}

TEST_F(VmPodIndexTest, AsksForAMissingVmiLessAndLessOften) {
  put({kLauncher});
  int lookups = 0;
  const auto start = std::chrono::steady_clock::now();
  for (auto now = start; now < start + 1min; now += 100ms) {
    put({kLauncher});
    lookups += static_cast<int>(index.dueLookups(now).size());
  }
  EXPECT_EQ(lookups, 12);

  offer(kVmi);
  EXPECT_FALSE(index.hasOpenLookups());
  EXPECT_THAT(vmPods(), SizeIs(1));
}

TEST_F(VmPodIndexTest, KeepsWhatItKnewOverAnOlderOrBrokenVmi) {
  put({kPolicy, kLauncher, kVmi});
  const VmPodIndex::VmPods before = vmPods();
  offer(edited(kVmi, "8Gi", "4Gi"));
  EXPECT_THAT(tryPut(edited(kVmi, "8Gi", "lots")).value().message, HasSubstr("spec.domain.memory.guest"));
  index.applyVmi({{"tenant", "db"}});
  put({kPolicy, kLauncher});
  EXPECT_EQ(vmPods(), before);

  index.applyPod({{"tenant", "virt-launcher-db-x"}});
  EXPECT_THAT(vmPods(), IsEmpty());
}

TEST_F(VmPodIndexTest, TellsOnceOfAVmThatCannotBeSized) {
  put({kPolicy, kLauncher, edited(kVmi, "8Gi", "7Ei")});
  EXPECT_THAT(vmPods(), IsEmpty());
  EXPECT_THAT(vmPods(), IsEmpty());
  ASSERT_THAT(problems, SizeIs(1));
  EXPECT_THAT(problems[0].message, HasSubstr("Pod tenant/virt-launcher-db-x: the sizes add up"));
}

TEST_F(VmPodIndexTest, KnowsAKataSandboxByItsClass) {
  constexpr std::string_view kClass =
      "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: safe}, handler: kata-qemu}";
  put({R"(
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: tenant, uid: pod-3}
spec:
  runtimeClassName: safe
  overhead: {memory: 320Mi}
  containers: [{name: web, resources: {requests: {memory: 512Mi}, limits: {memory: 512Mi}}}]
)"});
  EXPECT_THAT(vmPods(), IsEmpty());
  put({kClass});
  EXPECT_TRUE(onlyPod().isKata());
  EXPECT_EQ(onlyPod().guest.now, 2560_Mi);
  EXPECT_EQ(onlyPod().request, 832_Mi);
  EXPECT_FALSE(onlyPod().lockNeeded);

  for (const char* handler : {"runsc", "kata-remote"}) {
    put({edited(kClass, "kata-qemu", handler)});
    EXPECT_THAT(vmPods(), IsEmpty()) << handler;
  }
}

}  // namespace
}  // namespace vmfit::agent
