#include "query/doctor/readers.h"

#include <algorithm>

#include "core/api/ledger.h"
#include "core/api/phase.h"
#include "core/api/running.h"
#include "core/sizing/gate.h"

namespace vmfit::doctor {
namespace {

using api::Field;

bool lists(const Field& list, std::string_view wanted) {
  const std::vector<std::string> all = list.strings();
  return std::ranges::any_of(
      all, [&](const std::string& each) { return each == wanted || each == "*" || each == "*/*"; });
}

bool sees(const Field& webhook, std::string_view operation, std::string_view group, std::string_view plural) {
  for (const Field rule : webhook["rules"].items()) {
    if (lists(rule["apiGroups"], group) && lists(rule["resources"], plural) &&
        lists(rule["operations"], operation))
      return true;
  }
  return false;
}

std::string hostOf(const Field& client) {
  if (const Field service = client["service"]; service.isSet())
    return fmt::format("{}.{}.svc", service["name"].text(), service["namespace"].text());
  std::string_view url = client["url"].text();
  url.remove_prefix(std::min(std::string_view("https://").size(), url.size()));
  return std::string(url.starts_with('[') ? url.substr(1, url.find(']') - 1)
                                          : url.substr(0, url.find_first_of(":/")));
}

std::string pathOf(const Field& client) {
  if (const Field service = client["service"]; service.isSet()) return service["path"].string();
  const std::string_view url = client["url"].text();
  return std::string(url.substr(std::min(url.find('/', std::string_view("https://").size()), url.size())));
}

/// An injected sidecar may stand before it.
std::optional<Field> ownContainer(const Field& pod) {
  const Field::Range containers = pod["spec"]["containers"].items();
  for (const Field container : containers) {
    if (container["name"].text() == pod["metadata"]["labels"]["app.kubernetes.io/component"].text())
      return container;
  }
  return containers.empty() ? std::nullopt : std::optional(*containers.begin());
}

void keepEarlier(std::optional<Timestamp>& kept, std::optional<Timestamp> other) {
  if (other && (!kept || *other < *kept)) kept = other;
}

}  // namespace

std::string qualifiedNameOf(const Field& object) {
  const Field metadata = object["metadata"];
  return api::ObjectRef{.ns = metadata["namespace"].string(), .name = metadata["name"].string()}
      .qualifiedName();
}

ObservedNode readNode(const Field& object) {
  return {qualifiedNameOf(object), object["status"]["nodeInfo"]["kubeletVersion"].string(),
          object["metadata"]["labels"]["kubevirt.io/schedulable"].text() == "true"};
}

KubeVirt readKubeVirt(const Field& object) {
  const Field status = object["status"];
  const std::vector<std::string> methods =
      object["spec"]["workloadUpdateStrategy"]["workloadUpdateMethods"].strings();
  return {.name = qualifiedNameOf(object),
          .config = api::readWith(api::readKubeVirtConfig, *object.node()),
          .targetVersion = status["targetKubeVirtVersion"].string(),
          // The test by which KubeVirt's workload updater stands still.
          .rollingOut = status["phase"].text() != "Deployed" ||
                        status["observedDeploymentID"].text() != status["targetDeploymentID"].text(),
          .evicts = std::ranges::count(methods, "Evict") > 0};
}

Policy readPolicy(const Field& object) {
  return {qualifiedNameOf(object), api::readWith(api::readPolicy, *object.node())};
}

WebhookConfiguration readWebhookConfiguration(const Field& object) {
  WebhookConfiguration configuration{
      .name = qualifiedNameOf(object),
      .ours = api::isInstallation(object),
      .version = object["metadata"]["labels"]["app.kubernetes.io/version"].string(),
      .settings = api::readWith(api::readInstallation, *object.node())};
  for (const Field webhook : object["webhooks"].items()) {
    configuration.webhooks.push_back(
        {.name = webhook["name"].string(),
         .host = hostOf(webhook["clientConfig"]),
         .path = pathOf(webhook["clientConfig"]),
         .caBundle = webhook["clientConfig"]["caBundle"].string(),
         .failsOpen = webhook["failurePolicy"].text() == "Ignore",
         .reinvoked = webhook["reinvocationPolicy"].text() == "IfNeeded",
         .takesPods = sees(webhook, "CREATE", "", "pods"),
         .takesVmis = sees(webhook, "CREATE", "kubevirt.io", "virtualmachineinstances"),
         .takesVmiUpdates = sees(webhook, "UPDATE", "kubevirt.io", "virtualmachineinstances"),
         .takesVms = sees(webhook, "CREATE", "kubevirt.io", "virtualmachines"),
         .takesScaling = sees(webhook, "UPDATE", "pool.kubevirt.io", "virtualmachinepools/scale"),
         .namespaces = api::readSelector(webhook["namespaceSelector"])});
  }
  return configuration;
}

Part readPart(const Field& object) {
  const Field pod = object["spec"]["template"];
  Part part{.wanted = object["spec"]["replicas"].count().value_or(0),
            .ready = object["status"]["readyReplicas"].count().value_or(0),
            .outdated = object["status"]["replicas"].count().value_or(0) -
                        object["status"]["updatedReplicas"].count().value_or(0)};
  if (const auto container = ownContainer(pod)) {
    part.image = (*container)["image"].text();
    part.arguments = (*container)["args"].strings();
  }
  for (const Field volume : pod["spec"]["volumes"].items()) {
    if (volume["name"].text() == "tls") part.mountedSecret = volume["secret"]["secretName"].text();
  }
  return part;
}

AgentPod readAgentPod(const Field& pod) {
  AgentPod agent{.node = pod["spec"]["nodeName"].string()};
  if (const auto container = ownContainer(pod)) agent.image = (*container)["image"].text();
  for (const Field condition : pod["status"]["conditions"].items()) {
    agent.ready |= condition["type"].text() == "Ready" && condition["status"].text() == "True";
  }
  return agent;
}

Lease readLease(const Field& object) {
  const Field spec = object["spec"];
  return {spec["holderIdentity"].string(), parseTimestamp(spec["renewTime"].text()),
          std::chrono::seconds(spec["leaseDurationSeconds"].count().value_or(0))};
}

void addInstance(Fleet& fleet, const Field& vmi) {
  if (api::hasEnded(vmi)) return;
  const Field status = vmi["status"];
  if (const std::string node = status["nodeName"].string(); !node.empty()) fleet.nodes.insert(node);
  const bool isRunning = status["phase"].text() == "Running";
  const bool hasTarget = isRunning && status["activePods"].members().size() > 1;
  if (!isRunning || hasTarget) {
    const auto ledger = api::parseLedger(vmi["metadata"]["annotations"][api::kLedgerAnnotation].text());
    if (ledger && (ledger->gated || (hasTarget && ledger->gatedTarget)))
      fleet.gatedUids.push_back(vmi["metadata"]["uid"].string());
  }

  const api::Hold hold = api::readHold(vmi["metadata"]);
  if (hold == api::Hold::None) return;
  HeldVm& held = fleet.held[qualifiedNameOf(vmi)] = {isOurs(hold), api::readInstance(vmi).migrating};
  // A hold carries no time, but KubeVirt adds one of these conditions just after it.
  for (const Field condition : status["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    if (type == api::kMemoryChangeCondition || type == api::kCpuChangeCondition)
      keepEarlier(held.since, parseTimestamp(condition["lastTransitionTime"].text()));
  }
}

void addRecord(Fleet& fleet, const Field& record) {
  const auto held = fleet.held.find(qualifiedNameOf(record));
  if (held == fleet.held.end()) return;
  const api::Resize resize = api::readRecord(record).resize;
  if (!resize.isOver()) keepEarlier(held->second.since, resize.since);
}

void addIfGated(std::map<std::string, GatedPod>& pods, const Field& launcher) {
  for (const Field container : launcher["status"]["containerStatuses"].items()) {
    const Field state = container["state"];
    if (container["name"].text() != sizing::kGateContainer || container["ready"].isTrue()) continue;
    const std::string_view reason = state["waiting"]["reason"].text();
    // Every container of a pod waits for these two, and the gate is not to blame.
    if (state["terminated"].isSet() || reason == "ContainerCreating" || reason == "PodInitializing") continue;
    pods[qualifiedNameOf(launcher)] = {std::string(reason),
                                       parseTimestamp(state["running"]["startedAt"].text())};
  }
}

}  // namespace vmfit::doctor
