#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/rules/check.h"
#include "query/fit/neighbours.h"

namespace vmfit::whatif {

/// Puts variants of one workload through `check`, each as if it were started after all the others.
class Trial {
 public:
  /// Whether a warning of an OOM kill is an obstacle too, as it is to a size that would be recommended.
  enum class OomRisk : std::uint8_t { Allowed, Refused };

  /// With `migrate`, a finding at migration counts even where it is only a warning.
  Trial(const model::Workload& workload, const sizing::Environment& env, const Crowd& crowd, bool migrate);

  /// The workload as a manifest that is about to be applied.
  const model::Workload& fresh() const { return fresh_; }
  const sizing::Environment& env() const { return *env_; }

  /// The first error of `check`, for the variant or for a neighbour that it crowds out; or else that the
  /// nodes cannot hold all replicas at once, which `check` does not ask. Nothing if the variant fits.
  std::optional<checks::Finding> obstacleTo(const model::Workload& variant,
                                            OomRisk risk = OomRisk::Allowed) const;

 private:
  std::optional<checks::Finding> judge(const model::Workload& variant, OomRisk risk) const;
  std::optional<checks::Finding> takenReserve(const model::Workload& variant,
                                              const checks::QuotaBook& book) const;
  std::optional<checks::Finding> crowdedNodes(const model::Workload& variant,
                                              const checks::Verdict& verdict) const;

  model::Workload fresh_;
  const sizing::Environment* env_;
  Crowd::Others others_;
  bool migrate_;
};

/// Without those that a later one of their name replaces, or whose owner is among them.
std::vector<const model::Workload*> distinct(std::span<const model::Workload* const> workloads);

}  // namespace vmfit::whatif
