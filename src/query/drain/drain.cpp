#include "query/drain/drain.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/text.h"
#include "query/render/assumptions.h"

namespace vmfit::drain {
namespace {

using cluster::NodeId;
using Nodes = std::vector<NodeId>;

Result<Nodes> nodesNamed(const std::vector<std::string>& names, const api::Context& context) {
  const cluster::NodeState all(context);
  Nodes nodes;
  for (const std::string& name : names) {
    std::string_view rest = name;
    const std::string_view kind = takeUntil(rest, '/');
    const auto node = all.find(isAnyOf(kind, {"node", "nodes", "no"}) && !rest.empty() ? rest : name);
    if (!node) {
      std::vector<std::string_view> known;
      for (const api::Node& each : context.nodes()) known.push_back(each.meta.ref.name);
      const auto meant = nearest(name, known);
      return fail("there is no Node \"{}\"{}", name,
                  meant.empty() ? "" : fmt::format("; did you mean {}?", meant));
    }
    if (std::ranges::count(nodes, *node) == 0) nodes.push_back(*node);
  }
  if (names.empty()) {
    nodes.resize(all.size());
    std::iota(nodes.begin(), nodes.end(), 0);
  }
  return nodes;
}

Result<std::vector<Nodes>> combinationsOf(const Nodes& nodes, std::int64_t size) {
  if (size > std::ssize(nodes))
    return fail("--lose {} is more than the {} that may fail", size, counted(std::ssize(nodes), "node"));
  std::int64_t ways = 1;
  for (std::int64_t i = 0; i < std::min(size, std::ssize(nodes) - size) && ways <= kMostCombinations; ++i)
    ways = ways * (std::ssize(nodes) - i) / (i + 1);
  if (ways > kMostCombinations) {
    return fail(
        "there are more than {} ways to lose {} of {} nodes, which is the limit; name the nodes that may "
        "fail",
        kMostCombinations, size, nodes.size());
  }
  std::vector<char> chosen(nodes.size());
  std::fill_n(chosen.begin(), size, 1);
  std::vector<Nodes> all;
  do {
    Nodes& combination = all.emplace_back();
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (chosen[i] != 0) combination.push_back(nodes[i]);
    }
  } while (std::ranges::prev_permutation(chosen).found);
  return all;
}

std::vector<NodeFill> fillsOf(const cluster::NodeState& nodes) {
  std::vector<NodeFill> fills;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    const auto allocatable = nodes.node(id).allocatable.get(api::kMemory);
    const Bytes used = cluster::quantityOf(api::kMemory, nodes.requested(id, api::kMemory)).bytes();
    fills.push_back({nodes.node(id).meta.ref.name,
                     allocatable ? std::optional(allocatable->bytes()) : std::nullopt, used, used});
  }
  return fills;
}

auto badnessOf(const Evacuation& evacuation) {
  return std::pair(evacuation.verdict,
                   std::ranges::count(evacuation.vms, Evacuation::Outcome::Blocks, &Evacuation::Vm::outcome));
}

/// Keeps of each node only its worst case.
class Tally {
 public:
  explicit Tally(Drain& drain) : drain_(drain) {}

  void add(const Nodes& together, Evacuation&& result) {
    const auto evacuation = std::make_shared<const Evacuation>(std::move(result));
    assumptions_.add(evacuation->assumptions);
    std::map<NodeId, Bytes> changes;
    for (const Evacuation::Vm& vm : evacuation->vms) {
      if (vm.target) changes[*vm.target] += vm.memory;
      if (drain_.together && vm.outcome != Evacuation::Outcome::Blocks)
        drain_.fills[vm.node].after -= vm.memory;
    }
    for (const auto& [node, added] : changes) {
      NodeFill& fill = drain_.fills[node];
      fill.after = std::max(fill.after, fill.before + added);
    }
    for (const NodeId node : together) {
      NodeVerdict& worst = worst_[node];
      if (!worst.evacuation || badnessOf(*evacuation) > badnessOf(*worst.evacuation))
        worst = {node, together, evacuation};
    }
  }

  void finish(const Nodes& order, const sizing::Environment& env) {
    for (const NodeId node : order) drain_.nodes.push_back(std::move(worst_[node]));
    drain_.assumptions = env.assumptions;
    std::ranges::copy(assumptions_.list(), std::back_inserter(drain_.assumptions));
  }

 private:
  Drain& drain_;
  std::map<NodeId, NodeVerdict> worst_;
  render::Assumptions assumptions_;
};

void noteMissingNodes(const cluster::WorkloadSet& set, std::vector<std::string>& assumptions) {
  const auto stray = std::ranges::find_if(set.sizable, [&](const api::Workload* each) {
    return !each->stopped && !each->meta.node.empty() && set.env.context->node(each->meta.node) == nullptr;
  });
  if (stray == set.sizable.end()) return;
  assumptions.push_back(fmt::format("nodes that are not given play no part, such as {}, where {} runs",
                                    (*stray)->meta.node, (*stray)->meta.ref.qualifiedName()));
}

/// Throws Overflow.
Drain judge(const cluster::WorkloadSet& set, const DrainQuestion& question, const Nodes& nodes,
            const std::vector<Nodes>& cases, const cluster::ForEach& forEach) {
  constexpr std::size_t kCasesAtOnce = 4096;
  const cluster::ClusterState cluster = cluster::bookAll(set, forEach);
  const auto disruption = question.lose > 0 ? cluster::Disruption::Failure : cluster::Disruption::Drain;
  Drain drain{
      .lose = question.lose, .together = cases.size() == 1, .fills = fillsOf(cluster.nodeBookings().nodes())};
  Tally tally(drain);
  for (std::size_t first = 0; first < cases.size(); first += kCasesAtOnce) {
    std::vector<Result<Evacuation>> results(std::min(kCasesAtOnce, cases.size() - first));
    forEach(results.size(), [&](std::size_t i) {
      results[i] = checked([&] { return evacuate(cases[first + i], disruption, cluster); });
    });
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) throw Overflow();
      tally.add(cases[first + i], std::move(*results[i]));
    }
  }
  tally.finish(nodes, set.env);
  noteMissingNodes(set, drain.assumptions);
  return drain;
}

}  // namespace

std::int64_t Drain::count(Evacuation::Verdict verdict) const {
  return std::ranges::count(nodes, verdict, [](const NodeVerdict& each) { return each.evacuation->verdict; });
}

Result<Drain> canDrain(const cluster::WorkloadSet& set, const DrainQuestion& question,
                       const cluster::ForEach& forEach) {
  const auto nodes = nodesNamed(question.nodes, *set.env.context);
  if (!nodes) return fail(nodes.error());
  const bool together = question.lose == 0 && !question.nodes.empty();
  const Result<std::vector<Nodes>> cases =
      together ? std::vector<Nodes>{*nodes}
               : combinationsOf(*nodes, std::max<std::int64_t>(question.lose, 1));
  if (!cases) return fail(cases.error());
  return checked([&] { return judge(set, question, *nodes, *cases, forEach); });
}

}  // namespace vmfit::drain
