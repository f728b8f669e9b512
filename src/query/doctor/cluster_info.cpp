#include "query/doctor/cluster_info.h"

#include <algorithm>

#include "core/api/ledger.h"
#include "core/base/text.h"
#include "core/manifest/document.h"
#include "core/sizing/gate.h"
#include "shipped_crds.h"

namespace vmfit::doctor {

void Fleet::add(const api::Instance& vmi) {
  if (vmi.ended) return;
  if (!vmi.node.empty()) nodes.insert(vmi.node);
  const bool hasTarget = vmi.running && vmi.activePods.size() > 1;
  if (!vmi.running || hasTarget) {
    const auto ledger = api::ledgerOf(vmi.spec.annotations);
    if (ledger && (ledger->gated || (hasTarget && ledger->gatedTarget))) gatedUids.push_back(vmi.uid);
  }
  // A hold carries no time, but KubeVirt adds its condition just after it.
  if (vmi.hold != api::Hold::None)
    held[vmi.ns + "/" + vmi.name] = {isOurs(vmi.hold), vmi.migrating, vmi.changingSince};
}

void Fleet::add(const api::Record& record) {
  const auto vm = held.find(record.ns + "/" + record.name);
  if (vm == held.end() || record.resize.isOver()) return;
  vm->second.since = std::min(vm->second.since.value_or(record.resize.since), record.resize.since);
}

std::optional<GatedPod> gateOf(const api::Launcher& pod) {
  const auto gate = std::ranges::find(pod.statuses, sizing::kGateContainer, &api::ContainerStatus::name);
  if (gate == pod.statuses.end() || gate->ready || gate->terminated) return std::nullopt;
  // Every container of a pod waits for these two, and the gate is not to blame.
  if (isAnyOf(gate->waitingReason, {"ContainerCreating", "PodInitializing"})) return std::nullopt;
  return GatedPod{gate->waitingReason, gate->runningSince};
}

api::Context contextOf(const ClusterInfo& cluster) {
  api::Context context;
  if (cluster.kubevirts && cluster.kubevirts->size() == 1 && cluster.kubevirts->front().spec)
    context.add({*cluster.kubevirts->front().spec});
  for (auto [name, spec] : cluster.policies.value_or(std::vector<Policy>())) {
    if (!spec) continue;
    spec->meta.ref.name = name;
    context.add({std::move(*spec)});
  }
  if (!cluster.namespaces) return context;
  for (const auto& [name, labels] : *cluster.namespaces)
    context.add({api::Namespace{{.ref = {.name = name}, .labels = labels}}});
  return context;
}

std::map<std::string, api::CrdFields> shippedCrds() {
  std::map<std::string, api::CrdFields> crds;
  for (const std::string_view text : kShippedCrds) {
    const manifest::Document crd = manifest::parseYaml(text).value();
    crds[api::readWith(api::metaOf, crd.root()).value().ref.name] =
        api::readWith(api::readCrdFields, crd.root()).value();
  }
  return crds;
}

const WebhookConfiguration* ownAmong(const Fetched<std::vector<WebhookConfiguration>>& configurations) {
  if (!configurations) return nullptr;
  const auto found = std::ranges::find_if(*configurations, &WebhookConfiguration::ours);
  return found == configurations->end() ? nullptr : &*found;
}

}  // namespace vmfit::doctor
