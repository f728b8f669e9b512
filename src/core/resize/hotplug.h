#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "core/api/record.h"

// The agent's part of a resize: an order and what is true on the node, to the next thing to do.
namespace vmfit::resize {

/// A guest may keep a few blocks that it cannot move out of.
inline constexpr Bytes kMostKeptBack = 64_Mi;

/// A live domain, as its launcher describes it.
struct Domain {
  std::string instanceUid;
  bool active = false;  ///< Running or paused.
  Bytes boot;
  std::optional<Bytes> maxGuest;  ///< Unset where it has no room to grow.
  Bytes requested;                ///< Boot memory included, as in `current`.
  Bytes current;
  std::int64_t vcpus = 0;
  std::int64_t maxVcpus = 0;
  bool asksForUse = false;  ///< Whether QEMU asks the guest often enough for its answer to be current.
};

/// What a guest's balloon driver has last told of it.
struct GuestStatistics {
  Bytes total;  ///< MemTotal.
  Bytes used;   ///< The part of that which the guest cannot give up. Page cache is no part of it.
  std::int64_t pageFaults = 0;
  std::optional<std::chrono::nanoseconds> vcpuTime;  ///< Of all vCPUs, as the host has counted it.
};

/// A reading that could not be taken is unset. No limit is `kNoLimit`.
struct NodeFacts {
  static constexpr Bytes kNoLimit{INT64_MAX};

  Domain domain;
  std::optional<Bytes> memoryLimit;  ///< The tighter of the cgroups of `compute` and of its pod.
  std::optional<Bytes> lockNeeded;   ///< Unset for a VM that locks nothing.
  std::optional<Bytes> lockLimit;    ///< The lowest among the processes of `compute`.
  std::optional<Bytes> guestUsed;    ///< With what its kernel hides. Needed only to shrink.
  std::optional<Bytes> overhead;
  std::optional<Bytes> nodeAvailable;  ///< Needed only to grow a guest that is pinned.
};

/// Requests to the launcher. It dies of a missing field, so these have no optional one and no default.
struct SetMemory {
  SetMemory(Bytes bootSize, Bytes wanted, Bytes most) : boot(bootSize), guest(wanted), maxGuest(most) {}

  Bytes boot;
  Bytes guest;
  Bytes maxGuest;
};

struct SetCpus {
  explicit SetCpus(const api::Order& order)
      : sockets(order.sockets), cores(order.cores), threads(order.threads) {}

  std::int64_t sockets;
  std::int64_t cores;
  std::int64_t threads;
};

/// A call to make and then look again, or what to report.
using HotplugStep = std::variant<SetMemory, SetCpus, api::OrderResult>;

/// Whether a cgroup with this limit is as large as the order expects.
bool hasRoomFor(const api::Order& order, Bytes memoryLimit);

/// For a record that has an order.
HotplugStep nextHotplugStep(const api::Record& record, const NodeFacts& facts);

}  // namespace vmfit::resize
