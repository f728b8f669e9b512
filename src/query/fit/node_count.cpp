#include "query/fit/node_count.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/cluster/schedulable_pods.h"
#include "core/cluster/scheduler/node_traits.h"
#include "core/cluster/shortage.h"
#include "core/cluster/workload_pods.h"
#include "query/fit/packing.h"
#include "query/render/assumptions.h"

namespace vmfit::fit {
namespace {

using cluster::Amount;
using cluster::Requests;

/// Each new node gets the pods of the DaemonSets that this one has.
Requests daemonsOn(const api::Node& node, const sizing::Environment& env) {
  Requests sum;
  for (const auto& [ns, objects] : env.context->namespaces()) {
    for (const auto& [name, pod] : objects.otherPods) {
      if (pod.meta.node != node.meta.ref.name || pod.onDrain != api::BoundPod::OnDrain::Stays) continue;
      addTo(sum, cluster::existingPodOf({.other = &pod}, env).value_or(cluster::Pod()).requests);
    }
  }
  return sum;
}

class Counter {
 public:
  Counter(const api::Node& node, const sizing::Environment& env)
      : node_(node), env_(env), daemons_(daemonsOn(node, env)) {}

  void add(const api::Workload& workload, std::optional<cluster::Pod>&& pod) {
    if (workload.replicas == 0 || (workload.meta.ref.kind == "Pod" && workload.stopped)) return;
    const std::string reason = pod ? shortagesOf(*pod) : "it gets no pod; vmfit check says why";
    if (!reason.empty()) return count_.leftOut.push_back({workload.meta.ref, reason});
    count_.pods += workload.replicas;
    for (const auto& [resource, amount] : pod->requests)
      addTo(total_, {{resource, amount * workload.replicas}});
    groups_.push_back({std::move(*pod), workload.replicas});
  }

  Result<NodeCount> finish(std::int64_t spare) && {
    if (count_.pods > cluster::kMostPods)
      return fail("{} pods are over the limit of {}, which is also that of a cluster", count_.pods,
                  cluster::kMostPods);
    Requests room;
    for (const auto& [resource, amount] : total_) {
      if (const Amount free = roomOf(resource); free < cluster::kUnlimited / 2)
        room.push_back({resource, free});
    }
    const std::int64_t nodes = packNodes(groups_, room, *env_.context);
    for (const auto& [resource, free] : room) {
      const double share =
          static_cast<double>(amountIn(total_, resource)) / static_cast<double>(free * nodes);
      if (share <= count_.fill) continue;
      count_.fill = share;
      count_.limitedBy = resource;
    }
    count_.spare = spare;
    count_.needed = nodes + spare;
    count_.lowerBound = fewestNodes(groups_, room, *env_.context) + spare;
    count_.assumptions = env_.assumptions;
    count_.assumptions.emplace_back(
        "the nodes have every label that is asked for, and no taints; only anti-affinity keeps pods apart");
    for (const auto resource : {api::kMemory, api::kCpu}) {
      if (!node_.allocatable.contains(resource))
        count_.assumptions.push_back(fmt::format("{} is no limit, since the node has none given", resource));
    }
    if (daemons_.empty())
      count_.assumptions.emplace_back("no other pod, such as a DaemonSet's, takes room on the nodes");
    return std::move(count_);
  }

 private:
  Amount roomOf(std::string_view resource) const {
    return cluster::capacityOf(node_, resource, *env_.context) - amountIn(daemons_, resource);
  }

  std::string shortagesOf(const cluster::Pod& pod) const {
    cluster::Shortages shortages;
    for (const auto& [resource, amount] : pod.requests) {
      if (const Amount free = roomOf(resource); amount > free)
        shortages.push_back(
            {resource, cluster::quantityOf(resource, amount), {}, cluster::quantityOf(resource, free)});
    }
    return describe(shortages);
  }

  const api::Node& node_;
  const sizing::Environment& env_;
  const Requests daemons_;
  Requests total_;
  std::vector<PodGroup> groups_;
  NodeCount count_;
};

}  // namespace

Result<NodeCount> countNodes(const cluster::WorkloadSet& set, const api::Node& node, std::int64_t spare,
                             const cluster::ForEach& forEach) {
  const auto workloads = cluster::distinct(set.selected);
  std::vector<std::optional<cluster::Pod>> pods(workloads.size());
  forEach(pods.size(), [&](std::size_t i) { pods[i] = cluster::nextPodOf(*workloads[i], set.env); });
  return checked([&] {
           Counter counter(node, set.env);
           for (std::size_t i = 0; i < pods.size(); ++i) counter.add(*workloads[i], std::move(pods[i]));
           return std::move(counter).finish(spare);
         })
      .and_then([](Result<NodeCount>&& count) { return std::move(count); });
}

std::string nodeCountText(const NodeCount& count, const render::Terminal& terminal) {
  const auto line = [&](std::string_view label, const std::string& text,
                        render::Tone tone = render::Tone::Strong) {
    return terminal.paragraph(fmt::format("{:<13}", label), text, tone);
  };
  std::string out =
      line("Nodes", fmt::format("{} for {}{}", count.needed, counted(count.pods, "pod"),
                                count.spare > 0 ? fmt::format(", with {} to spare", count.spare) : ""));
  out +=
      line("Lower bound", fmt::format("{}{}", count.lowerBound,
                                      count.lowerBound == count.needed ? ", so no packing needs fewer" : ""));
  if (!count.limitedBy.empty())
    out += line("Fullest", fmt::format("{}, at {:.0f}% of the nodes that are not spare", count.limitedBy,
                                       count.fill * 100));
  for (const auto& [ref, reason] : count.leftOut)
    out += line("Left out", fmt::format("{}: {}", render::describe(ref), reason), render::Tone::Bad);
  render::Assumptions assumptions;
  assumptions.add(count.assumptions);
  return out + '\n' + assumptions.render(terminal);
}

std::string nodeCountData(const NodeCount& count, render::ListWriter::Format format) {
  std::string json;
  manifest::JsonWriter out(json, manifest::JsonWriter::Style::Indented);
  render::beginDocument(out, "NodeCount")
      .member("nodesNeeded", count.needed)
      .member("lowerBound", count.lowerBound)
      .member("spare", count.spare)
      .member("pods", count.pods)
      .member("limitedBy", count.limitedBy.empty() ? std::nullopt : std::optional(count.limitedBy))
      .key("leftOut")
      .beginArray();
  for (const auto& [ref, reason] : count.leftOut) {
    render::writeRef(out.beginObject(), ref);
    out.member("reason", reason).endObject();
  }
  render::writeStrings(out.endArray(), "assumptions", count.assumptions);
  out.endObject();
  return render::inFormat(json, format);
}

}  // namespace vmfit::fit
