#include "core/cluster/drain/lost_drain.h"

#include <algorithm>
#include <array>

namespace vmfit::cluster {

std::optional<LostDrain> lostDrainOf(NodeId node, const ClusterState& before, const ClusterState& after) {
  const std::string& name = after.nodeBookings().nodes().node(node).meta.ref.name;
  const auto former = before.nodeBookings().nodes().find(name);
  // One node is seldom a whole cluster.
  if (!former || after.nodeBookings().nodes().size() < 2) return std::nullopt;
  const Evacuation now = evacuate(std::array{node}, Disruption::Drain, after);
  if (now.verdict <= Evacuation::Verdict::Undecided ||
      now.verdict <= evacuate(std::array{*former}, Disruption::Drain, before).verdict)
    return std::nullopt;
  if (now.leftBehind)
    return {{name, now.verdict,
             fmt::format("{} may be left without a node", now.vms[*now.leftBehind].ref.qualifiedName())}};
  const auto blocking = std::ranges::find(now.vms, Evacuation::Outcome::Blocks, &Evacuation::Vm::outcome);
  return {{name, now.verdict,
           fmt::format("{} blocks it, as {}", blocking->ref.qualifiedName(), blocking->reason)}};
}

}  // namespace vmfit::cluster
