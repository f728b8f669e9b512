#include "app/cli/doctor_observe.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "app/cli/command.h"
#include "app/cli/doctor_certificates.h"
#include "app/webhook/overhead_audit.h"
#include "core/base/text.h"
#include "io/kube/encoding.h"
#include "io/kube/lease.h"
#include "io/monitoring/agents.h"
#include "io/parallel/at_once.h"
#include "query/doctor/definitions.h"
#include "query/doctor/probe.h"
#include "query/doctor/readers.h"

namespace vmfit::cli {
namespace {

using api::Field;
using doctor::Seen;
using doctor::Unseen;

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
/// A leader renews its Lease every 2 s.
constexpr std::chrono::seconds kSecondLook{3};

Timestamp presentTime() { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); }

tl::unexpected<Unseen> unseen(std::string_view verb, const kube::Resource& resource, std::string_view ns,
                              const kube::ApiError& error) {
  const std::string what = fmt::format("{} {}{}{}", verb, resource.plural, ns.empty() ? "" : " in ", ns);
  // Admission refuses with 403 too.
  if (error.isForbidden() && error.message.find(fmt::format(" cannot {} ", verb)) != std::string::npos)
    return tl::unexpected(
        Unseen{"this user may not " + what, "ask for that right; docs/doctor.md lists all that doctor uses"});
  return tl::unexpected(
      Unseen{fmt::format("cannot {}: {}", what, error.message), "mend that, and run doctor again"});
}

/// The API server has validated these objects. A reader that can fail says so in its own result.
template <typename Reader>
auto leniently(const Reader& reader, const manifest::Value& object) {
  api::Reading reading{.root = object, .looksForUnknownFields = false};
  return reader(Field(reading));
}

class Visit {
 public:
  Visit(kube::Client& client, doctor::Observations& seen) : client_(client), seen_(seen) {}

  void run() {
    // Each step writes members of its own.
    atOnce({[&] { readFleet(); }, [&] { readInstallation(); }, [&] { readParts(); },
            [&] { seen_.nodes = all({kube::kNodes}, doctor::readNode); }, [&] { readNamespaces(); },
            [&] { seen_.kubevirts = all({kube::kKubeVirts}, doctor::readKubeVirt); },
            [&] { seen_.policies = all({kube::kOverheadPolicies}, doctor::readPolicy); }});
    const doctor::WebhookConfiguration* own = doctor::ownAmong(seen_.mutating);
    if (own && own->settings) {
      atOnce({[&] { probe(); }, [&] { readCertificates(); }, [&] { readDefinitions(); },
              [&] { readDiscovery(); }, [&] { readMissingOverhead(*own->settings); },
              [&] { readAdmissionPolicies(); },
              [&] {
                if (own->settings->agent) readGatedPods();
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

  /// A kind that the cluster does not serve has no objects.
  Seen<void> each(const kube::Query& query, const std::function<void(const Field&)>& take) {
    const auto listed = client_.list(query, [&](const manifest::Value& object) { leniently(take, object); });
    if (listed || listed.error().isNotFound()) return {};
    return unseen("list", query.resource, query.ns, listed.error());
  }

  template <typename T>
  Seen<std::vector<T>> all(const kube::Query& query, T (*read)(const Field&)) {
    std::vector<T> found;
    return each(query, [&](const Field& object) { found.push_back(read(object)); }).map([&] {
      return std::move(found);
    });
  }

  template <typename T>
  Seen<std::optional<T>> one(const kube::Address& address, T (*read)(const Field&)) {
    const auto object = client_.get(address);
    if (object) return std::optional(leniently(read, object->root()));
    if (object.error().isNotFound()) return std::optional<T>();
    return unseen("get", address.resource, address.ns, object.error());
  }

  void readFleet() {
    doctor::Fleet fleet;
    const Seen<void> listed =
        each({kube::kVirtualMachineInstances}, [&](const Field& vmi) { addInstance(fleet, vmi); });
    if (listed && !fleet.held.empty()) {
      const Seen<void> records =
          each({kube::kInstanceRecords}, [&](const Field& record) { addRecord(fleet, record); });
      if (!records) fleet.unseenRecords = records.error();
    }
    seen_.fleet = listed.map([&] { return std::move(fleet); });
  }

  void readInstallation() {
    seen_.mutating = all({kube::kMutatingWebhooks}, doctor::readWebhookConfiguration);
    seen_.validating = all({kube::kValidatingWebhooks, "", kOwnLabel}, doctor::readWebhookConfiguration);
  }

  void readAdmissionPolicies() {
    std::set<std::string> bound;
    std::set<std::string> inForce;
    const auto takeBinding = [&](const Field& binding) {
      if (std::ranges::count(binding["spec"]["validationActions"].strings(), "Deny") > 0)
        bound.insert(binding["spec"]["policyName"].string());
    };
    const auto takePolicy = [&](const Field& policy) {
      inForce.insert(bound.extract(doctor::qualifiedNameOf(policy)));
    };
    seen_.admissionPolicies =
        each({kPolicyBindings, "", kOwnLabel}, takeBinding)
            .and_then([&] { return each({kAdmissionPolicies, "", kOwnLabel}, takePolicy); })
            .map([&] { return std::move(inForce); });
  }

  void readParts() {
    seen_.webhook = one({kDeployments, seen_.ns, "vmfit-webhook"}, doctor::readPart);
    seen_.controller = one({kDeployments, seen_.ns, std::string(kube::kControllerName)}, doctor::readPart);
    seen_.agent = one({kDaemonSets, seen_.ns, "vmfit-agent"}, doctor::readPart);
    seen_.agentPods =
        all({kube::kPods, seen_.ns, std::string(monitoring::kAgentLabels)}, doctor::readAgentPod);
  }

  void readNamespaces() {
    std::map<std::string, api::Labels> found;
    const auto take = [&](const Field& ns) {
      found[doctor::qualifiedNameOf(ns)] = api::readLabels(ns["metadata"]["labels"]);
    };
    seen_.namespaces = each({kube::kNamespaces}, take).map([&] { return std::move(found); });
  }

  /// One by one: a cluster's other CRDs can come to tens of MiB.
  void readDefinitions() {
    for (const auto& [name, shipped] : doctor::shippedOutlines()) {
      const auto outline = one({kDefinitions, "", name}, doctor::readOutline);
      if (!outline) {
        seen_.definitions = tl::unexpected(outline.error());
        return;
      }
      if (*outline) seen_.definitions->emplace(name, **outline);
    }
  }

  void readDiscovery() {
    const auto text = client_.send({.path = "/api/v1"});
    const auto document = text ? manifest::parseJson(*text) : fail("{}", text.error().message);
    if (!document) {
      seen_.resizesPods = unseen("discover", kube::kPods, "", {document.error()});
      return;
    }
    leniently(
        [&](const Field& list) {
          for (const Field resource : list["resources"].items())
            *seen_.resizesPods |= resource["name"].text() == "pods/resize";
        },
        document->root());
  }

  /// Launchers are many and large, so only those are read that may be waiting.
  void readGatedPods() {
    const std::string launchers = "kubevirt.io=virt-launcher";
    std::vector<kube::Query> queries{{kube::kPods, "", launchers, "status.phase=Pending"}};
    for (auto uids = seen_.fleet ? std::span(seen_.fleet->gatedUids) : std::span<std::string>();
         !uids.empty();) {
      const auto batch = uids.first(std::min(uids.size(), kMostUidsInQuery));
      uids = uids.subspan(batch.size());
      queries.push_back({kube::kPods, "",
                         fmt::format("{},kubevirt.io/created-by in ({})", launchers, joined(batch, ",")),
                         "status.phase=Running"});
    }
    for (const kube::Query& query : queries) {
      if (const Seen<void> listed = each(query, [&](const Field& pod) { addIfGated(*seen_.gatedPods, pod); });
          !listed) {
        seen_.gatedPods = tl::unexpected(listed.error());
        return;
      }
    }
  }

  void readMissingOverhead(const api::Installation& vmfit) {
    if (!seen_.policies || !seen_.kubevirts || !seen_.namespaces) {
      seen_.missingOverhead = tl::unexpected(!seen_.policies    ? seen_.policies.error()
                                             : !seen_.kubevirts ? seen_.kubevirts.error()
                                                                : seen_.namespaces.error());
      return;
    }
    const api::Context context = doctor::contextOf(seen_);
    auto env = sizing::makeEnvironment(context);
    if (!env) {
      seen_.missingOverhead =
          tl::unexpected(Unseen{"VMs cannot be sized for this KubeVirt", "see kubevirt-release"});
      return;
    }
    env->vmfit = vmfit;
    env->assumesReservedOverhead = false;
    const auto found = webhook::findMissingOverhead(
        client_,
        [&](const api::VmiSpec& vmi, std::string_view ns) { return sizing::dueOverhead(vmi, ns, *env); });
    seen_.missingOverhead = found.map_error([](const kube::ApiError& error) {
      const bool ofPods = error.message.find("\"pods\"") != std::string::npos;
      return unseen("list", ofPods ? kube::kPods : kube::kVirtualMachineInstances, "", error).value();
    });
  }

  Seen<std::string> servingCertificate() {
    if (!seen_.webhook) return tl::unexpected(seen_.webhook.error());
    const doctor::Part webhook = seen_.webhook->value_or(doctor::Part());
    const std::string& secret = seen_.certificates.secret =
        webhook.flag("--certificate-secret").value_or(webhook.mountedSecret);
    if (secret.empty())
      return tl::unexpected(Unseen{"no Deployment of the webhook names a Secret", "see webhook-replicas"});
    const auto certificateIn = [](const Field& object) {
      return kube::fromBase64(object["data"]["tls.crt"].text()).value_or("");
    };
    return one({kube::kSecrets, seen_.ns, secret}, +certificateIn).map([](const auto& pem) {
      return pem.value_or("");
    });
  }

  void readCertificates() {
    const Seen<std::string> pem = servingCertificate();
    seen_.certificates.serving = pem.map(lifetimeOfServing);
    for (const auto* configuration : {doctor::ownAmong(seen_.mutating), doctor::ownAmong(seen_.validating)}) {
      if (!configuration) continue;
      for (const doctor::Webhook& webhook : configuration->webhooks)
        seen_.certificates.trust.push_back(trustOf(webhook, pem.value_or("")));
    }
  }

  Seen<doctor::Probe> probeIn(const std::string& ns) {
    const bool hasKubeVirt = !seen_.kubevirts || !seen_.kubevirts->empty();
    const kube::Resource& resource = hasKubeVirt ? kube::kVirtualMachineInstances : kube::kPods;
    const auto reply = client_.create(
        resource, ns, probeManifest(hasKubeVirt ? doctor::ProbeKind::Vmi : doctor::ProbeKind::Pod),
        kube::DryRun::Yes);
    const auto outcome = reply ? leniently(doctor::outcomeOfAdmission, reply->root())
                               : doctor::outcomeOfRefusal(reply.error().message);
    if (outcome)
      return doctor::Probe{*outcome, hasKubeVirt ? "VMI" : "pod", ns, reply ? "" : reply.error().message};
    const Unseen why = unseen("create", resource, ns, reply.error()).value();
    return tl::unexpected(
        Unseen{why.message + ", even as a dry run", "allow that, or name another namespace with -n"});
  }

  void probe() {
    seen_.probe = probeNamespace(seen_, client_.config().ns).and_then([&](const std::string& ns) {
      return probeIn(ns);
    });
  }

  void readLease() {
    const kube::Address address{kube::kLeases, seen_.ns, std::string(kube::kControllerName)};
    const auto first = seen_.lease = one(address, doctor::readLease);
    seen_.now = presentTime();
    const bool expected = seen_.controller && *seen_.controller;
    if (!expected || !first || !*first || (*first)->holder.empty() || (*first)->isLive(seen_.now)) return;
    std::this_thread::sleep_for(kSecondLook);
    seen_.lease = one(address, doctor::readLease);
    if (seen_.lease && *seen_.lease)
      (*seen_.lease)->seenToChange = (*seen_.lease)->renewed != (*first)->renewed;
  }

  kube::Client& client_;
  doctor::Observations& seen_;
};

}  // namespace

Result<doctor::Observations> observeCluster(kube::Client& client, const std::string& vmfitNamespace) {
  const kube::Reply<std::string> text = client.send({.path = "/version"});
  if (!text) return fail("cannot reach the cluster: {}", text.error().message);
  const Result<manifest::Document> release = manifest::parseJson(*text);
  if (!release)
    return fail("{} is not a Kubernetes API server: {}", client.config().cluster.server,
                release.error().message);

  doctor::Observations seen{
      .ownVersion = std::string(version()),
      .ns = vmfitNamespace.empty() ? monitoring::findVmfitNamespace(client) : vmfitNamespace,
      .kubernetes = std::string(release->root().stringAt("gitVersion"))};
  Visit(client, seen).run();
  return seen;
}

}  // namespace vmfit::cli
