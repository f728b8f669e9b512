#include "query/fit/placement.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/cluster/cluster_state.h"
#include "core/cluster/schedulable_pods.h"
#include "core/cluster/scheduler/node_filter.h"
#include "core/cluster/scheduler/node_traits.h"
#include "query/render/assumptions.h"

namespace vmfit::fit {
namespace {

using cluster::NodeId;

struct Verdicts {
  std::vector<std::string> reasons;
  std::vector<std::string> assumptions;
};

Verdicts verdictsOf(const cluster::NodeFilter& filter) {
  const cluster::NodeState& nodes = filter.cluster().state();
  Verdicts verdicts{std::vector<std::string>(nodes.size())};
  for (NodeId node = 0; node < nodes.size(); ++node) {
    if (!filter.passes(node)) verdicts.reasons[node] = describe(filter.rejections(node).front());
  }
  if (const auto node = filter.firstFeasible())
    verdicts.assumptions = cluster::assumptionsOf(filter.pod(), nodes.node(*node), nodes.context());
  return verdicts;
}

/// Throws Overflow.
Result<Verdicts> judge(const api::Workload& workload, bool migrate, const cluster::NodeBookings& bookings,
                       const sizing::Environment& env) {
  if (!migrate) {
    const auto pod = cluster::nextPodOf(workload, env);
    if (!pod) return fail("cannot take a workload that gets no pod");
    return verdictsOf({bookings.without(workload), *pod});
  }
  if (!workload.vm()) return fail("cannot take a Kata pod by migration");
  const auto vm = sizing::sizeVm(*workload.vm(), workload.meta.ref.ns, env);
  if (!vm || vm->refused()) return fail("cannot take a workload that gets no pod");
  if (vm->migrationObstacle)
    return fail("cannot take it by migration, because {}", vm->migrationObstacle->cause);
  const cluster::NodeBooking* own = bookings.of(workload);
  std::optional<NodeId> from;
  if (own && !own->pods.empty()) from = bookings.nodes().pods()[own->pods.front()].node;
  sizing::MigrationSource source = sizing::migrationSourceOf(workload, env);
  source.node = from ? &bookings.nodes().node(*from) : nullptr;
  const cluster::Pod target = cluster::targetPodOf(
      workload, *vm, sizing::migrationTargetOf(*vm, workload.meta.ref.ns, env), source, env);
  return verdictsOf({cluster::WhatIf(bookings.nodes()), target, from});
}

std::string someOf(std::span<const std::string> names) {
  constexpr std::size_t kShown = 8;
  if (names.size() <= kShown) return joined(names);
  return fmt::format("{} and {} more", joined(names.first(kShown)), names.size() - kShown);
}

}  // namespace

bool Placements::Item::fits() const { return std::ranges::any_of(reasons, &std::string::empty); }

Result<Placements> judgeNodes(const cluster::WorkloadSet& set, bool migrate,
                              const cluster::ForEach& forEach) {
  constexpr std::size_t kMostVerdicts = 2'000'000;
  const auto workloads = cluster::distinct(set.selected);
  Placements result{.items = std::vector<Placements::Item>(workloads.size())};
  for (const api::Node& node : set.env.context->nodes()) result.nodes.push_back(node.meta.ref.name);
  if (result.nodes.empty())
    return fail("--only placement needs nodes: give Node objects, or use --live or --node");
  if (workloads.size() * result.nodes.size() > kMostVerdicts)
    return fail("{} workloads on {} nodes are over the limit of {} verdicts; select fewer", workloads.size(),
                result.nodes.size(), kMostVerdicts);
  cluster::ClusterState cluster(set.env);
  cluster.schedule(set.sizable, {}, forEach);
  std::vector<std::vector<std::string>> assumed(workloads.size());
  forEach(workloads.size(), [&](std::size_t i) {
    auto verdicts = checked([&] {
                      return judge(*workloads[i], migrate, cluster.nodeBookings(), set.env);
                    }).and_then([](Result<Verdicts>&& each) { return std::move(each); });
    if (!verdicts) verdicts = Verdicts{std::vector(result.nodes.size(), verdicts.error().message)};
    result.items[i] = {workloads[i]->meta.ref, std::move(verdicts->reasons)};
    assumed[i] = std::move(verdicts->assumptions);
  });
  render::Assumptions assumptions;
  assumptions.add(std::ranges::any_of(workloads, &api::Workload::vm) ? set.env.assumptions : set.env.unseen);
  for (const auto& each : assumed) assumptions.add(each);
  result.assumptions = assumptions.list();
  return result;
}

std::string placementText(const Placements& placements, const render::Terminal& terminal) {
  std::string out;
  for (const Placements::Item& item : placements.items) {
    std::map<std::string_view, std::vector<std::string>> byReason;
    for (std::size_t i = 0; i < item.reasons.size(); ++i)
      byReason[item.reasons[i]].push_back(placements.nodes[i]);
    out += terminal.paint(render::Tone::Strong, render::describe(item.ref)) + '\n';
    for (const auto& [reason, nodes] : byReason) {
      out += reason.empty() ? terminal.paragraph("  Feasible  ", someOf(nodes), render::Tone::Good)
                            : terminal.paragraph("  Not       ",
                                                 fmt::format("{}: {}{}", someOf(nodes),
                                                             nodes.size() > 1 ? "each " : "", reason),
                                                 render::Tone::Bad);
    }
    out += '\n';
  }
  render::Assumptions assumptions;
  assumptions.add(placements.assumptions);
  out += assumptions.render(terminal);
  if (out.ends_with("\n\n")) out.pop_back();
  return out;
}

std::string placementData(const Placements& placements, render::ListWriter::Format format) {
  render::ListWriter list(format);
  std::string document = list.begin("Placement", "items");
  for (const Placements::Item& item : placements.items) {
    std::string json;
    manifest::JsonWriter out = render::ListWriter::itemWriter(json);
    render::writeRef(out.beginObject(), item.ref);
    out.key("nodes").beginArray();
    for (std::size_t i = 0; i < item.reasons.size(); ++i) {
      const std::string& reason = item.reasons[i];
      out.beginObject().member("name", placements.nodes[i]).member("feasible", reason.empty());
      out.member("reason", reason.empty() ? std::nullopt : std::optional(reason)).endObject();
    }
    out.endArray().endObject();
    document += list.add(list.convert(std::move(json)));
  }
  std::string rest;
  manifest::JsonWriter out(rest, manifest::JsonWriter::Style::Indented);
  render::writeStrings(out.beginObject(), "assumptions", placements.assumptions);
  out.endObject();
  return document + list.end(rest);
}

}  // namespace vmfit::fit
