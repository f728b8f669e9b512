#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "app/agent/pods/vm_pod.h"
#include "io/launcher/protocol.h"
#include "io/linux/cgroup.h"

namespace vmfit::agent {

/// Brings one guest towards its order: gathers what is true on the node, and makes the calls that
/// plan::nextPlugStep names. Its calls block for as long as the launcher takes.
class Plugger {
 public:
  /// Asked just before each call that changes the guest.
  using Confirm = std::function<bool()>;

  Plugger(const CgroupTree& cgroups, const Directory& proc, std::stop_token stop)
      : cgroups_(cgroups), proc_(proc), stop_(std::move(stop)) {}

  /// Goes as far as it can without waiting for the guest. Nothing if a call was not confirmed.
  std::optional<model::OrderResult> advance(const model::Record& record, const Ward& ward,
                                            const Confirm& confirm);

 private:
  Result<plan::NodeFacts> gather(const model::Order& order, const Ward& ward, const Cgroup& pod,
                                 const Cgroup& compute) const;
  plan::PlugStep nextStep(const model::Record& record, const Cgroup& compute, plan::NodeFacts facts) const;

  const CgroupTree& cgroups_;
  const Directory& proc_;
  const std::stop_token stop_;
  /// A call that got no answer may still take effect, after the domain has been seen to fit a later order.
  bool memoryCallUnanswered_ = false;
};

}  // namespace vmfit::agent
