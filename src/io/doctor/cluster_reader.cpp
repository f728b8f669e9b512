#include "io/doctor/cluster_reader.h"

#include <algorithm>
#include <functional>
#include <thread>
#include <tuple>

#include "core/base/text.h"
#include "io/daemon/missing_overhead.h"
#include "io/doctor/certificates.h"
#include "io/kube/clock.h"
#include "io/kube/encoding.h"
#include "io/kube/lease.h"
#include "io/monitoring/agents.h"
#include "io/parallel/at_once.h"
#include "query/doctor/probe.h"

namespace vmfit::doctor {
namespace {

using api::Field;

constexpr kube::Resource kDeployments{"apps/v1", "Deployment", "deployments"};
constexpr kube::Resource kDaemonSets{"apps/v1", "DaemonSet", "daemonsets"};
constexpr kube::Resource kDefinitions{"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                                      "customresourcedefinitions"};
constexpr kube::Resource kAdmissionPolicies{"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy",
                                            "validatingadmissionpolicies"};
constexpr kube::Resource kPolicyBindings{"admissionregistration.k8s.io/v1",
                                         "ValidatingAdmissionPolicyBinding",
                                         "validatingadmissionpolicybindings"};
constexpr const char* kOwnLabel = "app.kubernetes.io/name=vmfit";

constexpr std::size_t kMostReadsAtOnce = 4;
constexpr std::size_t kMostUidsInQuery = 200;
constexpr std::size_t kMostPodsOfClass = 20;
constexpr std::chrono::seconds kAgentTimeout{5};
/// A leader renews its Lease every 2 s.
constexpr std::chrono::seconds kSecondReadDelay{3};

tl::unexpected<FetchError> fetchError(std::string_view verb, const kube::Resource& resource,
                                      std::string_view ns, const kube::ApiError& error) {
  const std::string what = fmt::format("{} {}{}{}", verb, resource.plural, ns.empty() ? "" : " in ", ns);
  // Admission refuses with 403 too.
  if (error.isForbidden() && error.message.find(fmt::format(" cannot {} ", verb)) != std::string::npos)
    return tl::unexpected(FetchError{"this user may not " + what,
                                     "ask for that right; docs/doctor.md lists all that doctor uses"});
  return tl::unexpected(
      FetchError{fmt::format("cannot {}: {}", what, error.message), "fix that, and run doctor again"});
}

KubeVirt readKubeVirt(const Field& object) {
  return {api::metaOf(object).ref.qualifiedName(), api::readWith(api::readKubeVirtConfig, *object.node())};
}

Policy readPolicy(const Field& object) {
  return {api::metaOf(object).ref.name, api::readWith(api::readPolicy, *object.node())};
}

NodeInfo readNodeInfo(const Field& object) {
  const api::Node node = api::readNode(object);
  return {api::metaOf(object).ref.name, node.kubeletVersion, node.takesVms};
}

std::string readCertificatePem(const Field& secret) {
  return kube::fromBase64(api::secretValue(secret, "tls.crt")).value_or("");
}

class ClusterReader {
 public:
  ClusterReader(kube::Client& client, ClusterInfo& cluster) : client_(client), cluster_(cluster) {}

  void run() {
    // Each step writes members of its own.
    atOnce({[&] { readFleet(); }, [&] { readInstallation(); }, [&] { readComponents(); },
            [&] { cluster_.nodes = all({kube::kNodes}, readNodeInfo); }, [&] { readNamespaces(); },
            [&] { cluster_.kubevirts = all({kube::kKubeVirts}, readKubeVirt); },
            [&] { cluster_.policies = all({kube::kOverheadPolicies}, readPolicy); }});
    const WebhookConfiguration* own = ownAmong(cluster_.mutating);
    if (own && own->settings) {
      atOnce({[&] { probe(); }, [&] { readCertificates(); }, [&] { readDefinitions(); },
              [&] { readDiscovery(); }, [&] { readMissingOverhead(*own->settings); },
              [&] { readAdmissionPolicies(); },
              [&] {
                if (own->settings->agent) readGatedPods();
              },
              [&] {
                if (own->settings->agent) cluster_.kataClasses = readKataClasses();
              }});
    }
    // Last, because it is soonest out of date.
    readLease();
  }

 private:
  static void atOnce(const std::vector<std::function<void()>>& steps) {
    parallel::requestAtOnce("Reading the cluster", steps.size(), kMostReadsAtOnce,
                            [&](std::size_t i) { steps[i](); });
  }

  /// A kind that the cluster does not serve has no objects. The API server has validated those that it has.
  template <typename T, typename Take>
  Fetched<void> each(const kube::Query& query, T (*read)(const Field&), const Take& take) {
    const auto listed = client_.list(query, [&](const manifest::Value& object) {
      std::ignore = api::readLeniently(read, object).map(take);
    });
    if (listed || listed.error().isNotFound()) return {};
    return fetchError("list", query.resource, query.ns, listed.error());
  }

  template <typename T>
  Fetched<std::vector<T>> all(const kube::Query& query, T (*read)(const Field&)) {
    std::vector<T> found;
    return each(query, read, [&](T item) { found.push_back(std::move(item)); }).map([&] {
      return std::move(found);
    });
  }

  template <typename T>
  Fetched<std::optional<T>> one(const kube::Address& address, T (*read)(const Field&)) {
    const auto object = client_.get(address);
    if (object) return std::optional(api::readLeniently(read, object->root()).value_or(T()));
    if (object.error().isNotFound()) return std::optional<T>();
    return fetchError("get", address.resource, address.ns, object.error());
  }

  void readFleet() {
    Fleet fleet;
    const auto add = [&](const auto& object) { fleet.add(object); };
    const Fetched<void> listed = each({kube::kVirtualMachineInstances}, api::readInstance, add);
    if (listed && !fleet.held.empty()) {
      const Fetched<void> records = each({kube::kInstanceRecords}, api::readRecord, add);
      if (!records) fleet.recordsError = records.error();
    }
    cluster_.fleet = listed.map([&] { return std::move(fleet); });
  }

  void readInstallation() {
    cluster_.mutating = all({kube::kMutatingWebhooks}, api::readWebhookConfiguration);
    cluster_.validating = all({kube::kValidatingWebhooks, "", kOwnLabel}, api::readWebhookConfiguration);
  }

  void readAdmissionPolicies() {
    std::set<std::string> bound;
    std::set<std::string> inForce;
    const auto takeBinding = [&](const std::string& policy) { bound.insert(policy); };
    const auto takePolicy = [&](const api::Meta& policy) { inForce.insert(bound.extract(policy.ref.name)); };
    cluster_.admissionPolicies =
        each({kPolicyBindings, "", kOwnLabel}, api::readEnforcedPolicy, takeBinding)
            .and_then([&] { return each({kAdmissionPolicies, "", kOwnLabel}, api::metaOf, takePolicy); })
            .map([&] { return std::move(inForce); });
  }

  void readComponents() {
    cluster_.webhook = one({kDeployments, cluster_.ns, "vmfit-webhook"}, api::readComponent);
    cluster_.controller =
        one({kDeployments, cluster_.ns, std::string(kube::kControllerName)}, api::readComponent);
    cluster_.agent = one({kDaemonSets, cluster_.ns, "vmfit-agent"}, api::readComponent);
    cluster_.agentPods =
        all({kube::kPods, cluster_.ns, std::string(monitoring::kAgentLabels)}, api::readAgentPod);
  }

  void readNamespaces() {
    std::map<std::string, api::Labels> found;
    const auto take = [&](const api::Meta& ns) { found[ns.ref.name] = ns.labels; };
    cluster_.namespaces = each({kube::kNamespaces}, api::metaOf, take).map([&] { return std::move(found); });
  }

  /// One by one: a cluster's other CRDs can come to tens of MiB.
  void readDefinitions() {
    for (const auto& [name, shipped] : shippedCrds()) {
      const auto fields = one({kDefinitions, "", name}, api::readCrdFields);
      if (!fields) {
        cluster_.definitions = tl::unexpected(fields.error());
        return;
      }
      if (*fields) cluster_.definitions->emplace(name, **fields);
    }
  }

  void readDiscovery() {
    const auto text = client_.send({.path = "/api/v1"});
    const auto document = text ? manifest::parseJson(*text) : fail("{}", text.error().message);
    if (!document) {
      cluster_.resizesPods = fetchError("discover", kube::kPods, "", {document.error()});
      return;
    }
    if (const manifest::Value* resources = document->root().find("resources")) {
      for (const manifest::Value& resource : resources->children)
        *cluster_.resizesPods |= resource.stringAt("name") == "pods/resize";
    }
  }

  /// Launchers are many and large, so only those are read that may be waiting.
  void readGatedPods() {
    const std::string launchers = "kubevirt.io=virt-launcher";
    std::vector<kube::Query> queries{{kube::kPods, "", launchers, "status.phase=Pending"}};
    for (auto uids = cluster_.fleet ? std::span(cluster_.fleet->gatedUids) : std::span<std::string>();
         !uids.empty();) {
      const auto batch = uids.first(std::min(uids.size(), kMostUidsInQuery));
      uids = uids.subspan(batch.size());
      queries.push_back({kube::kPods, "",
                         fmt::format("{},kubevirt.io/created-by in ({})", launchers, joined(batch, ",")),
                         "status.phase=Running"});
    }
    const auto take = [&](const api::Launcher& pod) {
      if (const auto gate = gateOf(pod)) (*cluster_.gatedPods)[pod.ns + "/" + pod.name] = *gate;
    };
    for (const kube::Query& query : queries) {
      if (const Fetched<void> listed = each(query, api::readLauncher, take); !listed) {
        cluster_.gatedPods = tl::unexpected(listed.error());
        return;
      }
    }
  }

  Fetched<void> addSandbox(KataClass& kata, const top::Vm& vm, Bytes guest) {
    const auto take = [&](const std::optional<api::Launcher>& found) {
      if (!found) return;
      const api::Launcher& pod = *found;
      const bool isOnCrio = !pod.statuses.empty() && pod.statuses.front().id.starts_with("cri-o:");
      kata.sandboxes.push_back(
          {pod.spec, pod.annotations, pod.boot, isOnCrio, guest, vm.guestAtBoot, vm.hypervisorIsOutsidePod});
      kata.pods.push_back(fmt::format("{}/{} on {}", vm.ns, vm.pod, vm.node));
    };
    // Until it is running, memory may still be plugged.
    return each({kube::kPods, vm.ns, "", "status.phase=Running,metadata.name=" + vm.pod},
                api::readPossibleVmPod, take);
  }

  /// One pod stands for all that have the same readings.
  Fetched<void> addSandboxes(KataClass& kata, std::span<const top::Vm> vms) {
    std::set<std::tuple<Bytes, Bytes, top::Reading, bool>> seen;
    for (const top::Vm& vm : vms) {
      if (vm.runtimeClass != kata.runtimeClass.meta.ref.name) continue;
      if (!vm.guest || !vm.guestPredicted) {
        ++kata.unmeasured;
        continue;
      }
      const std::tuple readings(*vm.guest, *vm.guestPredicted, vm.guestAtBoot, vm.hypervisorIsOutsidePod);
      if (seen.size() == kMostPodsOfClass || seen.contains(readings)) continue;
      if (Fetched<void> added = addSandbox(kata, vm, *vm.guest); !added) return added;
      if (kata.sandboxes.size() > seen.size()) seen.insert(readings);
    }
    return {};
  }

  Fetched<std::vector<KataClass>> readKataClasses() {
    std::vector<KataClass> classes;
    const auto take = [&](const api::RuntimeClass& found) {
      if (sizing::isKata(found.meta.ref.name, &found, {})) classes.push_back({found});
    };
    const auto read = +[](const Field& object) {
      api::RuntimeClass found = api::readRuntimeClass(object);
      found.meta = api::metaOf(object);
      return found;
    };
    if (const Fetched<void> listed = each({kube::kRuntimeClasses}, read, take); !listed)
      return tl::unexpected(listed.error());
    if (classes.empty()) return classes;
    Result<top::Usage> usage = monitoring::scrapeAgents(client_, {cluster_.ns, {}, kAgentTimeout});
    if (!usage) return tl::unexpected(FetchError{usage.error().message, "see agents, and docs/doctor.md"});
    for (const top::Agent& agent : usage->failedAgents())
      cluster_.silentKataNodes.push_back(fmt::format("{} ({})", agent.node, agent.problem));
    std::ranges::stable_partition(usage->vms,
                                  [](const top::Vm& vm) { return vm.guest != vm.guestPredicted; });
    for (KataClass& kata : classes) {
      if (const Fetched<void> added = addSandboxes(kata, usage->vms); !added)
        return tl::unexpected(added.error());
    }
    return classes;
  }

  void readMissingOverhead(const api::Installation& vmfit) {
    if (!cluster_.policies || !cluster_.kubevirts || !cluster_.namespaces) {
      cluster_.missingOverhead = tl::unexpected(!cluster_.policies    ? cluster_.policies.error()
                                                : !cluster_.kubevirts ? cluster_.kubevirts.error()
                                                                      : cluster_.namespaces.error());
      return;
    }
    const api::Context context = contextOf(cluster_);
    const auto env = sizing::installedEnvironment(context, vmfit);
    if (!env) {
      cluster_.missingOverhead =
          tl::unexpected(FetchError{"VMs cannot be sized for this KubeVirt", "see kubevirt-release"});
      return;
    }
    const auto found = daemon::findMissingOverhead(
        client_,
        [&](const api::VmiSpec& vmi, std::string_view ns) { return sizing::dueOverhead(vmi, ns, *env); });
    cluster_.missingOverhead = found.map_error([](const kube::ApiError& error) {
      const bool ofPods = error.message.find("\"pods\"") != std::string::npos;
      return fetchError("list", ofPods ? kube::kPods : kube::kVirtualMachineInstances, "", error).value();
    });
  }

  Fetched<std::string> servingCertificate() {
    if (!cluster_.webhook) return tl::unexpected(cluster_.webhook.error());
    const Component webhook = cluster_.webhook->value_or(Component());
    const std::string& secret = cluster_.certificates.secret =
        webhook.flag("--certificate-secret").value_or(webhook.mountedSecret);
    if (secret.empty())
      return tl::unexpected(
          FetchError{"no Deployment of the webhook names a Secret", "see webhook-replicas"});
    return one({kube::kSecrets, cluster_.ns, secret}, readCertificatePem).map([](const auto& pem) {
      return pem.value_or("");
    });
  }

  void readCertificates() {
    const Fetched<std::string> pem = servingCertificate();
    cluster_.certificates.serving = pem.map(lifetimeOfServing);
    for (const auto* configuration : {ownAmong(cluster_.mutating), ownAmong(cluster_.validating)}) {
      if (!configuration) continue;
      for (const Webhook& webhook : configuration->webhooks)
        cluster_.certificates.trust.push_back(trustOf(webhook, pem.value_or("")));
    }
  }

  Fetched<Probe> probeIn(const std::string& ns) {
    const bool hasKubeVirt = !cluster_.kubevirts || !cluster_.kubevirts->empty();
    const kube::Resource& resource = hasKubeVirt ? kube::kVirtualMachineInstances : kube::kPods;
    const auto reply = client_.create(
        resource, ns, probeManifest(hasKubeVirt ? ProbeKind::Vmi : ProbeKind::Pod), kube::DryRun::Yes);
    const auto outcome = reply ? outcomeOfAdmission(api::readLeniently(api::metaOf, reply->root()).value())
                               : outcomeOfRefusal(reply.error().message);
    if (outcome) return Probe{*outcome, hasKubeVirt ? "VMI" : "pod", ns, reply ? "" : reply.error().message};
    const FetchError why = fetchError("create", resource, ns, reply.error()).value();
    return tl::unexpected(
        FetchError{why.message + ", even as a dry run", "allow that, or name another namespace with -n"});
  }

  void probe() {
    cluster_.probe = probeNamespace(cluster_, client_.config().ns).and_then([&](const std::string& ns) {
      return probeIn(ns);
    });
  }

  void readLease() {
    const kube::Address address{kube::kLeases, cluster_.ns, std::string(kube::kControllerName)};
    const auto first = cluster_.lease = one(address, api::readLease);
    cluster_.now = presentTime();
    const bool expected = cluster_.controller && *cluster_.controller;
    if (!expected || !first || !*first || (*first)->holder.empty() || (*first)->isLive(cluster_.now)) return;
    std::this_thread::sleep_for(kSecondReadDelay);
    cluster_.lease = one(address, api::readLease);
    if (cluster_.lease && *cluster_.lease)
      (*cluster_.lease)->seenToChange = (*cluster_.lease)->renewed != (*first)->renewed;
  }

  kube::Client& client_;
  ClusterInfo& cluster_;
};

}  // namespace

Result<ClusterInfo> readCluster(kube::Client& client, const std::string& vmfitNamespace,
                                std::string_view ownVersion) {
  const kube::Reply<std::string> text = client.send({.path = "/version"});
  if (!text) return fail("cannot reach the cluster: {}", text.error().message);
  const Result<manifest::Document> release = manifest::parseJson(*text);
  if (!release)
    return fail("{} is not a Kubernetes API server: {}", client.config().cluster.server,
                release.error().message);

  ClusterInfo cluster{.ownVersion = std::string(ownVersion),
                      .ns = vmfitNamespace.empty() ? monitoring::findVmfitNamespace(client) : vmfitNamespace,
                      .kubernetes = std::string(release->root().stringAt("gitVersion"))};
  ClusterReader(client, cluster).run();
  return cluster;
}

}  // namespace vmfit::doctor
