#include "query/top/usage.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace vmfit::top {
namespace {

auto rankOf(const Vm& vm) {
  return std::tuple(vm.risk(), vm.roomUnderLimit.value_or(kNoLimit), vm.roomUnderRequest.value_or(kNoLimit),
                    std::tie(vm.ns, vm.name, vm.pod));
}

auto rankOf(const Group& group) {
  return std::tuple(group.risk, group.leastRoom.value_or(kNoLimit), std::string_view(group.name));
}

constexpr auto kRiskierThan = [](const auto& a, const auto& b) { return rankOf(a) < rankOf(b); };

}  // namespace

std::vector<Agent> Usage::failedAgents() const {
  std::vector<Agent> failed = agents;
  std::erase_if(failed, [](const Agent& agent) { return agent.problem.empty(); });
  return failed;
}

void sortAndDeduplicate(Usage& usage) {
  std::ranges::sort(usage.vms, kRiskierThan);
  std::set<std::tuple<std::string, std::string, std::string>> pods;
  std::erase_if(usage.vms, [&](const Vm& vm) { return !pods.emplace(vm.ns, vm.name, vm.pod).second; });

  // Of a node's agents, one that answered comes first, and stays.
  std::ranges::sort(usage.agents, {},
                    [](const Agent& agent) { return std::tie(agent.node, agent.problem, agent.pod); });
  const auto repeats = std::ranges::unique(
      usage.agents, [](const Agent& a, const Agent& b) { return !a.node.empty() && a.node == b.node; });
  usage.agents.erase(repeats.begin(), repeats.end());
}

void Sum::add(Reading reading) {
  if (reading) bytes = bytes.value_or(Bytes()) + *reading;
  partial |= !reading;
}

void Group::include(const Vm& vm) {
  const Risk own = vm.risk();
  ++vms;
  atRisk += own <= Risk::Tight ? 1 : 0;
  unknown += own == Risk::Unknown ? 1 : 0;
  risk = std::min(risk, own);
  guest.add(vm.guest);
  overheadReserved.add(vm.overheadReserved);
  overheadUsed.add(vm.overheadUsed);
  lockNeeded.add(vm.pod.empty() ? Reading() : vm.lockNeeded.value_or(Bytes()));
  if (vm.roomUnderLimit) leastRoom = std::min(leastRoom.value_or(kNoLimit), *vm.roomUnderLimit);

  peakOverhead.add(vm.history ? vm.history->peakOverhead : Reading());
  add.add(vm.advice ? vm.advice->add : Reading());
  neverUsed.add(vm.advice ? vm.advice->neverUsed : Reading());
  overheadNeverUsed.add(vm.advice ? vm.advice->overheadNeverUsed : Reading());
}

std::vector<Group> groupsOf(const Usage& usage, Grouping grouping) {
  std::map<std::string_view, Group> byName;
  for (const Vm& vm : usage.vms) byName[grouping == Grouping::Node ? vm.node : vm.ns].include(vm);
  for (const Agent& agent : usage.agents) {
    if (grouping != Grouping::Node || agent.problem.empty()) continue;
    byName[agent.node].risk = std::min(byName[agent.node].risk, Risk::Unknown);
  }
  std::vector<Group> groups;
  groups.reserve(byName.size());
  for (auto& [name, group] : byName) groups.emplace_back(std::move(group)).name = name;
  std::ranges::sort(groups, kRiskierThan);
  return groups;
}

Group totalOf(const Usage& usage) {
  Group total;
  for (const Vm& vm : usage.vms) total.include(vm);
  return total;
}

}  // namespace vmfit::top
