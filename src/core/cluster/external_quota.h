#pragma once

#include <optional>
#include <span>

#include "core/api/external_quota.h"
#include "core/api/running.h"
#include "core/cluster/cluster_state.h"

// The arithmetic of the quotas that a pod's resize passes around. All of it throws Overflow.
namespace vmfit::cluster {

/// A pod, and for a launcher its guest.
struct PodSize {
  using Guest = api::PodSpec::Guest;

  api::PodSpec spec;
  std::optional<Guest> guest;
};

PodSize launcherSize(api::PodSpec spec, const api::Instance& vmi, Bytes guest, std::int64_t sockets);

api::ResourceList chargeOf(const api::ExternalQuota& external, const PodSize& pod);

struct PodChange {
  PodSize before;
  PodSize after;
  bool migrates = false;  ///< Both pods exist for a while.
};

/// The keys under which it takes more than before, and how much more.
api::ResourceList increaseOf(const api::ExternalQuota& external, const PodChange& change);

std::vector<QuotaOverrun> overrunsFor(std::span<const api::ExternalQuota> quotas, const PodChange& change);

}  // namespace vmfit::cluster
