#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checks/check.h"
#include "whatif/world.h"

namespace vmfit::whatif {

/// The quotas with all that should run charged to them, and each workload's share of that.
class Crowd {
 public:
  /// Throws Overflow.
  Crowd(const World& world, const ForEach& forEach);

  /// A book in which everything but this workload has its room.
  checks::QuotaBook without(const model::Workload& workload) const;

 private:
  const sizing::Environment* env_;
  checks::QuotaBook book_;
  std::map<const model::Workload*, checks::Charges> shares_;
};

/// Puts variants of one workload through `check`, each as if it were started after all the others.
class Trial {
 public:
  /// With `migrate`, a finding at migration counts even where it is only a warning.
  Trial(const model::Workload& workload, const sizing::Environment& env, const Crowd& crowd, bool migrate);

  /// The workload as a manifest that is about to be applied.
  const model::Workload& fresh() const { return fresh_; }
  const sizing::Environment& env() const { return *env_; }

  /// The first error of `check`; or else that the nodes cannot hold all replicas at once, which `check`
  /// does not ask. Nothing if the variant fits.
  std::optional<checks::Finding> obstacleTo(const model::Workload& variant) const;

 private:
  std::optional<checks::Finding> judge(const model::Workload& variant) const;
  std::optional<checks::Finding> crowdedNodes(const model::Workload& variant,
                                              const checks::Verdict& verdict) const;

  model::Workload fresh_;
  const sizing::Environment* env_;
  checks::QuotaBook others_;
  bool migrate_;
};

/// Whether room must be kept for a second pod: the VM can migrate, and is asked to or must to be evicted.
bool needsRoomToMigrate(const sizing::VmSizing& vm, const sizing::Environment& env, bool asked);

/// Without those that a later one of their name replaces, or whose owner is among them.
std::vector<const model::Workload*> distinct(std::span<const model::Workload* const> workloads);

}  // namespace vmfit::whatif
