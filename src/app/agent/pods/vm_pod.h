#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/amount.h"

namespace vmfit::agent {

/// The sizes of a guest's RAM.
struct GuestSize {
  Bytes boot;
  Bytes now;
  Bytes most;  ///< After all the hotplug that it allows.

  bool operator==(const GuestSize&) const = default;
};

struct RunningContainer {
  std::string name;
  std::string id;

  bool operator==(const RunningContainer&) const = default;
};

/// What only a Kata pod has.
struct KataSandbox {
  std::string runtimeClass;
  Bytes podOverhead;
  std::optional<Bytes> podLimit;  ///< Without that overhead.

  bool operator==(const KataSandbox&) const = default;
};

/// The memory limits of a launcher.
struct PodLimits {
  Bytes compute;
  Bytes pod;  ///< Zero if a container has none.

  bool operator==(const PodLimits&) const = default;
};

/// A VM's pod on this node: its containers, sizes and lock limit.
struct VmPod {
  std::string ns;
  std::string pod;
  std::string podUid;
  std::string vm;  ///< The VMI's name; empty for a Kata sandbox.

  /// The ID of the container that runs libvirt and QEMU. Empty for Kata, whose hypervisor is in none.
  std::string computeId;
  /// The ID of the gate container while it is not yet ready.
  std::string closedGateId;

  std::optional<Bytes> lockNeeded;
  GuestSize guest;               ///< For Kata, as its RuntimeClass predicts it.
  std::optional<Bytes> request;  ///< The memory that the scheduler reserved for the whole pod.

  std::string vmiUid;
  bool wantsRescue = false;
  Bytes rescued;  ///< What rescues have added to its limit, of at most `rescueCap`.
  Bytes rescueCap;
  std::optional<PodLimits> settledLimits;    ///< Unset while the kubelet has a resize to make.
  std::vector<RunningContainer> containers;  ///< Those of a launcher, but for the gate.
  KataSandbox sandbox;

  bool isKata() const { return vm.empty(); }
  bool operator==(const VmPod&) const = default;
};

}  // namespace vmfit::agent
