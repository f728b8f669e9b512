#pragma once

#include <optional>
#include <span>

#include "core/api/external_quota.h"
#include "core/resize/obstacle.h"

// The arithmetic of the quotas that a pod's resize passes around. All of it throws Overflow.
namespace vmfit::plan {

/// A pod, and for a launcher its guest.
struct PodSize {
  struct Guest {
    Bytes memory;
    std::int64_t vcpus = 0;
  };

  model::PodSpec spec;
  std::optional<Guest> guest;
};

PodSize launcherSize(model::PodSpec spec, const model::Instance& vmi, Bytes guest, std::int64_t sockets);

model::ResourceList chargeOf(const model::ExternalQuota& external, const PodSize& pod);

struct PodChange {
  PodSize before;
  PodSize after;
  bool migrates = false;  ///< Both pods exist for a while.
};

/// The keys under which it takes more than before, and how much more.
model::ResourceList increaseOf(const model::ExternalQuota& external, const PodChange& change);

std::optional<Cause> objectToChange(std::span<const model::ExternalQuota> quotas, const PodChange& change);

}  // namespace vmfit::plan
