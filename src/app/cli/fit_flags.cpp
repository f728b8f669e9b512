#include "app/cli/fit_flags.h"

#include <algorithm>
#include <array>

#include "app/cli/flag_values.h"
#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubernetes/quota.h"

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
  for (const api::Kind& kind : api::knownKinds()) {
    if (kind.name.ends_with("ResourceQuota")) context.clear(kind.name);
  }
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
  // Its network is not described, and --migrate asks about one that can migrate.
  vm.spec.podNetwork.binding = api::PodNetwork::Binding::Masquerade;
  return api::Workload{.meta = {.ref = {"VirtualMachine", "", "(new)"}}, .body = std::move(vm)};
}

Result<void> applyGivenSizes(const GivenSizes& given, input::LoadedInput& loaded) {
  if (given.free && loaded.input.forbidden.contains("pods"))
    return fail("--free needs the pods of all namespaces, which this user may not list");
  Result<void> done;
  if (!given.quota.empty()) done = replaceQuotas(given.quota, loaded);
  if (done && !given.nodes.empty()) done = replaceNodes(given.nodes, loaded.input.inventory.context);
  return done;
}

}  // namespace vmfit::cli
