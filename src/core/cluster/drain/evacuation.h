#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/cluster/cluster_state.h"

namespace vmfit::cluster {

enum class Disruption : std::uint8_t { Drain, Failure };

/// What becomes of the VMs of some nodes that are drained, or fail, together.
struct Evacuation {
  /// From the best to the worst.
  enum class Verdict : std::uint8_t { Drains, Undecided, OrderDependent, Stuck };
  enum class Outcome : std::uint8_t { Migrates, Restarts, Stops, Blocks };

  struct Vm {
    api::ObjectRef ref;
    NodeId node = 0;
    Outcome outcome = Outcome::Stops;
    std::optional<NodeId> target;
    Bytes memory;        ///< What its pod requests.
    std::string reason;  ///< Why it stops or blocks.
    std::string fix;
  };

  Verdict verdict = Verdict::Drains;
  std::vector<Vm> vms;
  std::optional<std::size_t>
      leftBehind;           ///< One of them that the scheduler's choices can leave without a node.
  bool fewestBlock = true;  ///< No placement leaves fewer VMs that block.
  std::vector<std::string> assumptions;
};

/// "drains", "undecided", "order-dependent" or "stuck".
std::string_view nameOf(Evacuation::Verdict verdict);
/// "migrates", "restarts", "stops" or "blocks".
std::string_view nameOf(Evacuation::Outcome outcome);

/// For a cluster that has been scheduled. Throws Overflow.
Evacuation evacuate(std::span<const NodeId> nodes, Disruption disruption, const ClusterState& cluster);

}  // namespace vmfit::cluster
