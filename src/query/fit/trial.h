#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/rules/check.h"
#include "query/fit/neighbours.h"

namespace vmfit::fit {

/// Puts variants of one workload through `check`, each as if it were started after all the others.
class Trial {
 public:
  /// Whether a warning of an OOM kill is an obstacle too, as it is to a size that would be recommended.
  enum class OomRisk : std::uint8_t { Allowed, Refused };

  /// With `migrate`, a finding at migration counts even where it is only a warning.
  Trial(const api::Workload& workload, const sizing::Environment& env, const Neighbours& neighbours,
        bool migrate);

  /// The workload as a manifest that is about to be applied.
  const api::Workload& fresh() const { return fresh_; }
  const sizing::Environment& env() const { return *env_; }

  /// The first error of `check`, for the variant or for a neighbour that it crowds out. Nothing if the
  /// variant fits.
  std::optional<rules::Finding> obstacleTo(const api::Workload& variant, OomRisk risk = OomRisk::Allowed,
                                           rules::Wording wording = rules::Wording::Full,
                                           std::vector<std::string>* assumptions = nullptr) const;
  /// How many replicas the nodes alone hold, up to `most`.
  std::int64_t roomOnNodes(std::int64_t most) const;

 private:
  std::optional<rules::Finding> firstError(const api::Workload& variant, OomRisk risk,
                                           rules::CheckedWorkload& result) const;
  std::optional<rules::Finding> takenReserve(const api::Workload& variant,
                                             const cluster::ClusterState& cluster) const;

  api::Workload fresh_;
  const sizing::Environment* env_;
  Neighbours::Others others_;
  bool migrate_;
};

/// For a workload that cannot be checked at all.
rules::Finding failureOf(const api::Workload& workload, const Error& error);

}  // namespace vmfit::fit
