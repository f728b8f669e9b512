#pragma once

#include <string_view>

#include "unit/support/cluster.h"

namespace vmfit::fuzz {

/// A cluster in which every kind of object has something to be done to it.
inline api::Context busyCluster(std::string_view version, std::string_view gates) {
  using test::object;
  return test::contextOf({
      test::kubevirt(version, gates),
      object("Namespace", "tenant", "spec: {}", "labels: {vmfit.io/enforce: 'true'}"),
      object("OverheadPolicy", "vdpa",
             "spec: {devices: {bindingPlugin: vdpa}, memory: {perVM: 1Gi, perVCPU: 8Mi, perGuestGiB: 2Mi}, "
             "locksGuestMemory: PerDevice}"),
      object("LimitRange", "ratio",
             "spec: {limits: [{type: Container, min: {memory: 16Mi}, maxLimitRequestRatio: {cpu: 2, memory: "
             "1.2}}]}"),
      object("ResourceQuota", "budget", "spec: {hard: {requests.memory: 64Gi}}"),
      object("RuntimeClass", "kata", "handler: kata-qemu, overhead: {podFixed: {memory: 320Mi}}",
             "annotations: {vmfit.io/kata-remedies: 'default-memory, pod-limit'}"),
  });
}

}  // namespace vmfit::fuzz
