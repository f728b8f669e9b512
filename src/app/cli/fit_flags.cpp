#include "app/cli/fit_flags.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "app/cli/flag_values.h"
#include "core/api/running.h"
#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubernetes/quota.h"
#include "io/console/progress.h"
#include "io/kube/client.h"

namespace vmfit::cli {
namespace {

using api::ResourceList;

/// A misspelt key would limit nothing, and the answer would be "any".
Result<void> requireKnownKey(std::string_view flag, std::string_view key) {
  static constexpr auto kUsual =
      std::to_array<std::string_view>({"cpu", "memory", "pods", "ephemeral-storage", "requests.cpu",
                                       "requests.memory", "limits.cpu", "limits.memory"});
  const ResourceList probe{{api::kCpu, {}}, {api::kMemory, {}}, {api::kEphemeralStorage, {}}};
  const bool forQuota = flag == "--quota";
  const bool known =
      forQuota ? sizing::quotaCharge(key, {probe, probe}).has_value() : probe.contains(key) || key == "pods";
  const auto resource = forQuota && key.starts_with("requests.") ? key.substr(key.find('.') + 1) : key;
  const bool device = api::isExtendedResource(resource) && (!forQuota || resource != key);
  if (known || device || sizing::isHugepages(resource)) return {};
  const auto meant = nearest(key, kUsual);
  const bool helps = !meant.empty() && (forQuota || meant.find('.') == std::string_view::npos);
  return fail("{}: {} does not count pods or their resources{}", flag, key,
              helps ? fmt::format("; did you mean {}?", meant) : "");
}

Result<ResourceList> amountsAfter(std::string_view flag, std::string_view text) {
  ResourceList list;
  while (!text.empty()) {
    const auto pair = takeUntil(text, ',');
    const auto equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      return fail("{} takes pairs such as memory=64Gi,cpu=16, and \"{}\" is none", flag, pair);
    const auto key = trimmed(pair.substr(0, equals));
    if (const auto known = requireKnownKey(flag, key); !known) return fail(known.error());
    const auto amount =
        (api::isInBytes(key) ? sizeAfter : amountAfter)(flag, trimmed(pair.substr(equals + 1)));
    if (!amount) return fail(amount.error());
    list.set(key, *amount);
  }
  return list;
}

Result<void> replaceQuotas(const std::vector<std::string>& lists, input::LoadedInput& loaded) {
  const auto hard = amountsAfter("--quota", joined(lists, ","));
  if (!hard) return fail(hard.error());
  api::Context& context = loaded.input.inventory.context;
  context.clear("ResourceQuota");
  for (const api::Workload* workload : loaded.workloads)
    context.add(
        {api::Quota{.meta = {.ref = {"ResourceQuota", workload->meta.ref.ns, "--quota"}}, .hard = *hard}});
  return {};
}

/// The kubelet's default, for a node whose description leaves it out.
constexpr std::int64_t kUsualPodsOnNode = 110;

Result<void> replaceNodes(const std::vector<std::string>& wanted, api::Context& context) {
  std::vector<api::Node> nodes;
  for (const std::string& text : wanted) {
    if (const auto* known = api::findNamed(context.nodes(), text)) {
      nodes.push_back(*known);
      continue;
    }
    if (text.find('=') == std::string::npos)
      return fail("--node: there is no Node {}; name one, or describe one as memory=256Gi,cpu=64", text);
    auto allocatable = amountsAfter("--node", text);
    if (!allocatable) return fail(allocatable.error());
    allocatable->fillFrom({{"pods", Quantity::of(kUsualPodsOnNode)}});
    nodes.push_back({.meta = {.ref = {"Node", "", fmt::format("node-{}", nodes.size() + 1)}},
                     .allocatable = std::move(*allocatable)});
    while (api::findNamed(context.nodes(), nodes.back().meta.ref.name)) nodes.back().meta.ref.name += '+';
  }
  context.clear("Node");
  for (api::Node& node : nodes) context.add({std::move(node)});
  return {};
}

/// A workload that is asked about alone may use the room that it has now.
std::set<std::string> ownPodsOf(const input::LoadedInput& loaded) {
  if (loaded.workloads.size() != 1) return {};
  const api::ObjectRef& ref = loaded.workloads.front()->meta.ref;
  if (ref.kind == "Pod") return {ref.qualifiedName()};
  std::set<std::string> pods;
  const auto [first, last] = loaded.env.context->in(ref.ns).launchers.equal_range(ref.name);
  for (auto each = first; each != last; ++each) pods.insert(each->second.meta.ref.qualifiedName());
  return pods;
}

Result<void> subtractPods(const kube::ConnectionFlags& connection, input::LoadedInput& loaded) {
  auto config = kube::loadConfig(connection);
  if (!config) return fail(config.error());
  const std::set<std::string> own = ownPodsOf(loaded);
  std::vector<std::pair<std::string, ResourceList>> placed;
  const kube::Query running{kube::kPods, "", "", "status.phase!=Succeeded,status.phase!=Failed"};
  const auto listed = kube::Client(std::move(*config)).list(running, [&](const manifest::Value& object) {
    const auto pod = api::readLeniently(api::readLauncher, object);
    if (!pod || pod->node.empty() || own.contains(pod->ns + "/" + pod->name)) return;
    if (const auto totals = checked([&] { return sizing::podTotals(pod->spec); }))
      placed.emplace_back(pod->node, totals->requests).second.set("pods", Quantity::of(1));
    console::showProgress("Reading the nodes' pods", placed.size());
  });
  if (!listed) return fail("--free needs the pods of all namespaces: {}", listed.error().message);

  api::Context& context = loaded.input.inventory.context;
  std::map<std::string, api::Node> nodes;
  for (const api::Node& node : context.nodes()) nodes.emplace(node.meta.ref.name, node);
  for (const auto& [name, requests] : placed) {
    const auto node = nodes.find(name);
    if (node == nodes.end()) continue;
    ResourceList& room = node->second.allocatable;
    for (const auto& [resource, amount] : requests) {
      if (const auto left = room.get(resource)) room.set(resource, std::max(*left - amount, Quantity()));
    }
  }
  for (auto& [name, node] : nodes) context.add({std::move(node)});
  return {};
}

}  // namespace

Result<std::optional<api::Workload>> imaginedVm(const GivenSizes& given) {
  const bool plain = !given.guest.empty() || !given.vcpus.empty();
  if (given.instancetype.empty() && !plain) return std::nullopt;
  api::Vm vm;
  if (!given.instancetype.empty()) {
    if (plain)
      return fail("--instancetype gives the guest and its vCPUs, so it goes without --guest and --vcpus");
    vm.instancetype = {.name = given.instancetype};
  } else {
    const auto guest = sizeAfter("--guest", given.guest.empty() ? "1Gi" : given.guest);
    if (!guest) return fail(guest.error());
    if (*guest < Quantity(1_Mi)) return fail("--guest must be at least 1Mi");
    const auto vcpus = amountAfter("--vcpus", given.vcpus.empty() ? "1" : given.vcpus);
    if (!vcpus || !vcpus->isWhole() || vcpus->isZero()) return fail("--vcpus takes a whole number from 1");
    vm.spec.memory = {.guest = *guest, .written = true};
    vm.spec.cpu.sockets = vcpus->value();
  }
  return api::Workload{.meta = {.ref = {"VirtualMachine", "", "(new)"}}, .body = std::move(vm)};
}

Result<std::vector<std::string>> applyGivenSizes(const GivenSizes& given,
                                                 const kube::ConnectionFlags& connection,
                                                 input::LoadedInput& loaded) {
  api::Context& context = loaded.input.inventory.context;
  Result<void> done;
  if (!given.quota.empty()) done = replaceQuotas(given.quota, loaded);
  if (done && !given.nodes.empty()) done = replaceNodes(given.nodes, context);
  if (done && given.free) done = subtractPods(connection, loaded);
  if (!done) return fail(done.error());
  if (given.free || context.nodes().empty()) return std::vector<std::string>();
  return std::vector<std::string>{"the nodes are empty; on a cluster, --free counts the pods that they have"};
}

}  // namespace vmfit::cli
