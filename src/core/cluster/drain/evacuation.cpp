#include "core/cluster/drain/evacuation.h"

#include <algorithm>
#include <array>

#include "core/cluster/drain/dead_end.h"
#include "core/cluster/drain/departure.h"
#include "core/cluster/drain/plan.h"
#include "core/cluster/scheduler/node_traits.h"
#include "core/cluster/scheduler/survey.h"

namespace vmfit::cluster {
namespace {

using Outcome = Evacuation::Outcome;
using Verdict = Evacuation::Verdict;

class Evacuator {
 public:
  explicit Evacuator(const ClusterState& cluster)
      : cluster_(cluster), nodes_(cluster.nodeBookings().nodes()), start_(nodes_) {}

  void empty(NodeId node, Disruption disruption) {
    start_.cordon(node);
    for (const PodId id : nodes_.podsOn(node)) {
      Departure departure = departureOf(id, disruption, cluster_);
      if (!departure.stays && !(departure.move && departure.move->source)) start_.remove(id);
      unknownVm_ |= departure.unknown;
      assume(std::move(departure.assumptions));
      if (departure.move) {
        moves_.push_back(std::move(*departure.move));
        vmOfMove_.push_back(result_.vms.size());
      }
      if (departure.vm) result_.vms.push_back(std::move(*departure.vm));
    }
  }

  Evacuation finish() && {
    const bool blocked = std::ranges::count(result_.vms, Outcome::Blocks, &Evacuation::Vm::outcome) > 0;
    Moves moves(start_, moves_);
    const Plan plan = findPlan(moves);
    noteWhatIsUnknown(plan);
    result_.fewestBlock = plan.stops == plan.fewestStops;
    if (blocked || plan.fewestStops > 0) {
      result_.verdict = Verdict::Stuck;
    } else if (const DeadEnd worst = plan.stops == 0 ? findDeadEnd(moves) : DeadEnd{.decided = false};
               worst.leftBehind) {
      result_.verdict = Verdict::OrderDependent;
      result_.leftBehind = vmOfMove_[*worst.leftBehind];
    } else if (!worst.decided || unknownVm_) {
      result_.verdict = Verdict::Undecided;
    }
    takeTargets(plan, moves);
    return std::move(result_);
  }

 private:
  void assume(std::vector<std::string> more) {
    for (std::string& each : more) {
      if (std::ranges::count(result_.assumptions, each) == 0) result_.assumptions.push_back(std::move(each));
    }
  }

  void noteWhatIsUnknown(const Plan& plan) {
    if (const auto unlocated = cluster_.nodeBookings().unlocated(); !unlocated.empty()) {
      unknownVm_ = true;
      assume({fmt::format("{} runs on a node that could not be told; give its VMI or its pod",
                          unlocated.front()->meta.ref.qualifiedName())});
    }
    for (const NodeId target : plan.targets) {
      for (const PodId id : target < nodes_.size() ? nodes_.podsOn(target) : std::span<const PodId>()) {
        if (!nodes_.pods()[id].sizeUnknown) continue;
        unknownVm_ = true;
        assume({fmt::format("{} has a VM that cannot be sized, and so takes no room; vmfit check says why",
                            nodes_.node(target).meta.ref.name)});
      }
    }
  }

  void takeTargets(const Plan& plan, Moves& moves) {
    for (std::size_t move = 0; move < moves.size(); ++move) {
      const NodeId target = plan.targets[move];
      if (!moves[move].needed || target == Moves::kStopped) continue;
      moves.make(move, target);
      result_.vms[vmOfMove_[move]].target = target;
      assume(assumptionsOf(moves[move].pod, nodes_.node(target), nodes_.context()));
    }
    for (std::size_t move = 0; move < moves.size(); ++move) {
      if (plan.targets[move] == Moves::kStopped) explain(result_.vms[vmOfMove_[move]], moves.filterFor(move));
    }
  }

  void explain(Evacuation::Vm& vm, const NodeFilter& filter) const {
    vm.outcome = Outcome::Blocks;
    const std::optional<Survey> found = surveyNodes(filter);
    if (!found) {
      vm.reason = "it has a node only once other VMs have gone that wait for it";
      return;
    }
    const Survey& survey = *found;
    vm.reason = "it finds no node: " + describe(survey, nodes_);
    if (survey.cause().filter != Filter::Room) return;
    std::vector<std::string> amounts;
    for (const Shortage& each : survey.shortages)
      amounts.push_back(
          fmt::format("{} of {}", api::describeAmount(each.resource, each.missing()), each.resource));
    vm.fix =
        fmt::format("free {} on {}", fmt::join(amounts, " and "), nodes_.node(survey.nearest).meta.ref.name);
  }

  const ClusterState& cluster_;
  const NodeState& nodes_;
  WhatIf start_;
  std::vector<Move> moves_;
  std::vector<std::size_t> vmOfMove_;  ///< For those that are needed.
  bool unknownVm_ = false;
  Evacuation result_;
};

}  // namespace

std::string_view nameOf(Verdict verdict) {
  constexpr std::array kNames{"drains", "undecided", "order-dependent", "stuck"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string_view nameOf(Outcome outcome) {
  constexpr std::array kNames{"migrates", "restarts", "stops", "blocks"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

Evacuation evacuate(std::span<const NodeId> nodes, Disruption disruption, const ClusterState& cluster) {
  Evacuator evacuator(cluster);
  for (const NodeId node : nodes) evacuator.empty(node, disruption);
  return std::move(evacuator).finish();
}

}  // namespace vmfit::cluster
