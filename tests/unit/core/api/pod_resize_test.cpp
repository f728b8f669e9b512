#include <gtest/gtest.h>

#include "core/api/running.h"
#include "unit/support/cluster.h"
#include "unit/support/pods.h"

namespace vmfit::api {
namespace {

using enum Launcher::Resizing;

/// Of a pod whose spec has gone from 2Gi to 4Gi.
Launcher podWith(std::string_view allocated, std::string_view conditions) {
  constexpr std::string_view kPod = R"(
metadata: {{name: launcher, generation: 2}}
spec: {{containers: [{{name: compute, resources: {{requests: {{cpu: 100m, memory: 4Gi, example.com/kvm: 1}}}}}}]}}
status:
  conditions: [{}]
  containerStatuses:
    - name: compute
      allocatedResources: {}
      resources: {{requests: {{cpu: 100m, memory: 2Gi}}, limits: {{memory: 4Gi}}}}
)";
  return test::tryYaml(readLauncher, fmt::format(kPod, conditions, allocated)).value();
}

Launcher::Resizing resizingWith(std::string_view allocated, std::string_view conditions) {
  return podWith(allocated, conditions).resizing;
}

TEST(PodResize, IsAllocatedOnlyWhileTheKubeletAppliesThePresentRequests) {
  const std::string present = "{cpu: 100m, memory: 4096Mi, example.com/kvm: 1}";
  const std::string inProgress = "{type: PodResizeInProgress, status: 'True'}";
  EXPECT_EQ(resizingWith(present, inProgress), Allocated);

  EXPECT_EQ(resizingWith("{cpu: 100m, memory: 3Gi}", inProgress), Underway);
  EXPECT_EQ(resizingWith("null", inProgress), Underway);
  EXPECT_EQ(resizingWith(present, ""), Underway);
  EXPECT_EQ(resizingWith(present, "{type: PodResizeInProgress, status: 'True', reason: Error}"), Underway);
  EXPECT_EQ(resizingWith(present, inProgress + ", {type: PodResizePending, status: 'True'}"), Deferred);
}

TEST(PodResize, ThatIsTurnedDownLeavesThePodWhatTheNodeHadReserved) {
  const Launcher pod = podWith("{cpu: 100m, memory: 3Gi}", "{type: PodResizePending, status: 'True'}");
  EXPECT_EQ(pod.inForce.value().requests.getOrZero(kMemory).bytes(), 3_Gi);
  EXPECT_EQ(pod.inForce.value().limits.getOrZero(kMemory).bytes(), 5_Gi);
}

}  // namespace
}  // namespace vmfit::api
