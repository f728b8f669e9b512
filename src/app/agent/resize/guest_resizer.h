#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "app/agent/pods/vm_pod.h"
#include "io/launcher/protocol.h"
#include "io/linux/cgroup.h"

namespace vmfit::agent {

/// Brings one guest towards its order: gathers what is true on the node, and makes the calls that
/// resize::nextHotplugStep names. Its calls block for as long as the launcher takes.
class GuestResizer {
 public:
  /// Asked just before each call that changes the guest.
  using Confirm = std::function<bool()>;

  GuestResizer(const linux::CgroupTree& cgroups, const linux::Directory& proc, std::stop_token stop)
      : cgroups_(cgroups), proc_(proc), stop_(std::move(stop)) {}

  /// Goes as far as it can without waiting. Nothing while the kubelet is to act, or if a call was not
  /// confirmed.
  std::optional<api::OrderResult> advance(const api::Record& record, const VmPod& vmPod,
                                          const Confirm& confirm);

 private:
  Result<resize::NodeFacts> gather(const api::Order& order, const VmPod& vmPod, const linux::Cgroup& pod,
                                   const linux::Cgroup& compute);
  std::optional<Bytes> readGuestUse(const linux::Cgroup& compute, const resize::Domain& domain, Bytes wanted);
  resize::HotplugStep nextStep(const api::Record& record, const linux::Cgroup& compute,
                               resize::NodeFacts facts) const;

  const linux::CgroupTree& cgroups_;
  const linux::Directory& proc_;
  const std::stop_token stop_;
  /// A call that got no answer may still take effect, after the domain has been seen to fit a later order.
  bool memoryCallUnanswered_ = false;
  /// As it was before the shrink. During one, the guest's total and the domain's size are of different
  /// moments.
  std::optional<Bytes> hiddenByKernel_;
};

}  // namespace vmfit::agent
