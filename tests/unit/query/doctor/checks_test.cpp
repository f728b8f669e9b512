#include "query/doctor/checks.h"

#include <functional>

#include <gmock/gmock.h>

#include "core/api/ledger.h"
#include "core/base/text.h"
#include "core/manifest/document.h"
#include "query/doctor/probe.h"

namespace vmfit::doctor {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::HasSubstr;

constexpr Timestamp kNow(days(20'000));
constexpr Lifetime kFresh{kNow - days(10), kNow + days(80)};

/// With everything switched on.
ClusterInfo healthy() {
  const api::Installation settings{.agent = true, .inPlace = {true, true, true}};
  const Component component{
      "vmfit:1", {"--agent=true", "--in-place=overhead,guest,shrink", "--rescue"}, "", 2, 2};
  const api::KubeVirtConfig config{
      .observedVersion = "v1.9.0", .featureGates = {"ReservedOverheadMemlock"}, .updatesByMigration = true};
  const Webhook both{.name = "all.vmfit.io",
                     .path = "/mutate/" + std::string(32, 'f'),
                     .failsOpen = true,
                     .reinvoked = true,
                     .takesPods = true,
                     .takesVmis = true,
                     .takesVmiUpdates = true,
                     .takesVms = true,
                     .takesScaling = true};
  const WebhookConfiguration own{"vmfit", true, "1.0.0", settings, {both}};
  const WebhookConfiguration kubevirt{
      .name = "virt-api-mutator",
      .webhooks = {{.name = "virtualmachineinstances-mutator.kubevirt.io", .takesVmis = true}}};
  return {.now = kNow,
          .ownVersion = "1.0.0",
          .ns = "vmfit-system",
          .kubernetes = "v1.34.3-eks-1",
          .resizesPods = true,
          .nodes = std::vector<NodeInfo>{{"a", "v1.33.0", true}, {"storage", "v1.31.0", false}},
          .namespaces =
              std::map<std::string, api::Labels>{{"shop", {}}, {"vmfit-system", {{{"team", "platform"}}}}},
          .kubevirts = std::vector<KubeVirt>{{"kubevirt/kubevirt", config}},
          .definitions = shippedCrds(),
          .policies = std::vector<Policy>{{"all", api::Policy{.perVm = 1_Gi}}},
          .mutating = std::vector{kubevirt, own},
          .validating = std::vector{own},
          .admissionPolicies = std::set<std::string>{"vmfit-webhook", "vmfit-launchers", "vmfit-controller",
                                                     "vmfit-guest-size", "vmfit-in-place-only",
                                                     "vmfit-growing-guests", "vmfit-kata"},
          .webhook = std::optional(component),
          .controller = std::optional(component),
          .agent = std::optional(component),
          .agentPods = std::vector<api::AgentPod>{{"a", "vmfit:1", true}},
          .lease = std::optional(api::Lease{"leader", kNow - 2s, 15s}),
          .certificates = {"tls", std::optional(kFresh), {{"all.vmfit.io", kFresh}}},
          .probe = Probe{Probe::Outcome::Answered, "VMI", "default"},
          .fleet = Fleet{.nodes = {"a"}}};
}

using Change = std::function<void(ClusterInfo&)>;

Report after(const Change& change) {
  ClusterInfo cluster = healthy();
  change(cluster);
  return runChecks(cluster);
}

/// "ID STATUS" of each result that asks for attention.
std::string problemsIn(const Report& report) {
  std::vector<std::string> problems;
  for (const CheckResult& result : report.results) {
    EXPECT_EQ(result.fix.empty(), result.status <= Status::Skipped) << result.id;
    if (result.status > Status::Skipped)
      problems.push_back(fmt::format("{} {}", result.id, nameOf(result.status)));
  }
  return joined(problems);
}

std::string wordsOf(const Report& report) {
  std::string words;
  for (const CheckResult& result : report.results)
    words += fmt::format("{}; {}\n", result.message, result.fix);
  return words;
}

KubeVirt& kubevirtOf(ClusterInfo& cluster) { return cluster.kubevirts->front(); }
api::KubeVirtConfig& configOf(ClusterInfo& cluster) { return *kubevirtOf(cluster).spec; }
WebhookConfiguration& ownOf(ClusterInfo& cluster) { return cluster.mutating->at(1); }
api::Policy& policyOf(ClusterInfo& cluster) { return *cluster.policies->front().spec; }
api::Selector selecting(const std::string& team) { return {{{"team", api::Selector::Operator::In, {team}}}}; }

void switchAllOff(ClusterInfo& cluster) {
  ownOf(cluster).settings = api::Installation();
  (*cluster.webhook)->arguments = {"--agent=false"};
  cluster.controller = cluster.agent = std::optional<Component>();
}

struct Fault {
  Change change;
  std::string problems;
  std::string words;
};

void expectEach(const std::vector<Fault>& faults) {
  for (const Fault& fault : faults) {
    const Report report = after(fault.change);
    EXPECT_EQ(problemsIn(report), fault.problems) << fault.words;
    EXPECT_THAT(wordsOf(report), HasSubstr(fault.words));
  }
}

template <typename Reader>
auto readYaml(const Reader& reader, std::string_view yaml) {
  return api::readWith(reader, manifest::parseYaml(yaml).value().root()).value();
}

using O = ClusterInfo;

TEST(Checks, AHealthyClusterPassesEveryCheck) {
  const Report report = runChecks(healthy());
  EXPECT_EQ(report.count(Status::Ok), 26) << wordsOf(report);
  EXPECT_EQ(report.results.size(), 27) << "it has no Kata pod to check";
  EXPECT_EQ(report.installed->switchedOn.back(), "rescue.enabled");
}

TEST(Checks, WhatIsSwitchedOffIsNotAskedFor) {
  const Report report = after([](O& o) {
    switchAllOff(o);
    o.resizesPods = false;
    o.lease = std::optional<api::Lease>();
    o.agentPods->clear();
    std::erase_if(*o.definitions, [](const auto& each) { return !each.first.starts_with("overhead"); });
    configOf(o) = {.observedVersion = "v1.6.0", .rolloutStrategy = api::RolloutStrategy::Stage};
    configOf(o).updatesByEviction = true;
  });
  EXPECT_EQ(problemsIn(report), "");
  EXPECT_EQ(report.count(Status::Skipped), 8);
}

TEST(Checks, FaultsOfThePlatform) {
  const auto lockingGpus = [](O& o) {
    policyOf(o) = {.devices = api::Policy::Devices::Gpu, .locks = api::Policy::Locks::Once};
    configOf(o).featureGates.clear();
  };
  expectEach({
      {[](O& o) { o.kubernetes = "v1.32.9"; }, "kubernetes-release error", "upgrade to 1.33"},
      {[](O& o) { o.kubernetes = "v1.33.0"; }, "kubernetes-release warning", "resize.shrink is on"},
      {[](O& o) { o.kubernetes = "v1."; }, "kubernetes-release unknown", "calls its release \"v1.\""},
      {[](O& o) { o.resizesPods = false; }, "pod-resize error", "InPlacePodVerticalScaling"},
      {[](O& o) { o.nodes->front().kubelet = "v1.32.1"; }, "pod-resize error",
       "too old to resize a pod on a;"},
      {[](O& o) { o.nodes->front().kubelet = ""; }, "pod-resize unknown", "does not tell"},
      {[](O& o) { configOf(o).observedVersion = "v1.9.7"; }, "", "sized like 1.9.0"},
      {[](O& o) { configOf(o).observedVersion = ""; }, "kubevirt-release warning", "no release yet"},
      {[](O& o) { configOf(o).observedVersion = "v1.5.3"; }, "kubevirt-release error, rollout-strategy error",
       "never been tried"},
      {[](O& o) { configOf(o).observedVersion = "v3.0.0"; },
       "kubevirt-release warning, kubevirt-release error", "upgrade vmfit"},
      {[](O& o) { configOf(o).observedVersion = "v1.3.1"; },
       "policies unknown, kubevirt-release error, reserved-overhead unknown, rollout-strategy unknown, "
       "update-methods unknown",
       "unchecked"},
      {[](O& o) { switchAllOff(o), o.kubevirts->push_back({"other/kubevirt"}); },
       "policies unknown, kubevirt-release error, reserved-overhead unknown", "several"},
      {[](O& o) { switchAllOff(o), kubevirtOf(o).spec = fail("a bad ratio"); },
       "policies unknown, kubevirt-release error, reserved-overhead unknown", "a bad ratio"},
      {[](O& o) { configOf(o).rollingOut = true, configOf(o).targetVersion = "v1.9.1"; },
       "kubevirt-release warning", "upgraded to v1.9.1"},
      {[](O& o) { o.kubevirts->clear(); }, "policies warning, kubevirt-release warning", "install KubeVirt"},
      {[](O& o) { switchAllOff(o), o.kubevirts->clear(), o.policies->clear(); }, "", "only Kata"},
      {[](O& o) { configOf(o).featureGates.clear(); }, "", "goes onto pods"},
      {lockingGpus, "reserved-overhead warning", "add ReservedOverheadMemlock"},
      {[](O& o) { configOf(o).rolloutStrategy = api::RolloutStrategy::Stage; }, "rollout-strategy error",
       "to LiveUpdate"},
      {[](O& o) { configOf(o).updatesByMigration = false; }, "update-methods warning", "add LiveMigrate"},
      {[](O& o) { configOf(o).updatesByEviction = true; }, "update-methods warning", "remove Evict"},
  });
}

TEST(Checks, FaultsOfTheInstallation) {
  using enum api::Policy::Devices;
  const auto outdate = [](O& o) {
    o.definitions->at("instancerecords.vmfit.io").erase("v1alpha1 .spec.pod.uid");
  };
  expectEach({
      {[](O& o) { o.mutating->pop_back(); }, "installation error", "install the chart"},
      {[](O& o) { o.mutating->push_back(WebhookConfiguration(ownOf(o))); }, "installation error",
       "more than once"},
      {[](O& o) { (*o.webhook)->arguments.front() = "--agent=false"; }, "installation error", "flags differ"},
      {[](O& o) { (*o.controller)->image = "vmfit:0"; }, "versions warning", "vmfit:0, vmfit:1"},
      {[](O& o) { o.definitions->erase("rescuerequests.vmfit.io"); }, "crds error", "rescue needs it"},
      {outdate, "crds error", "it lacks v1alpha1 .spec.pod.uid;"},
      {[&](O& o) { outdate(o), o.ownVersion = "2.0.0"; }, "versions warning, crds warning",
       "the chart is 1.0.0"},
      {[](O& o) { o.definitions->begin()->second.insert("v1alpha1 .spec.newer"); }, "", "and current"},
      {[](O& o) { o.policies->front().spec = fail("a bad size"); }, "policies error",
       "is ignored: a bad size"},
      {[](O& o) { policyOf(o) = {}; }, "policies warning", "asks for nothing"},
      {[](O& o) { policyOf(o).devices = BindingPlugin; }, "policies warning", "no binding plugin"},
      {[](O& o) { policyOf(o).devices = Gpu, configOf(o).permittedDevices = {{{"other"}}}; },
       "policies warning", "permits no device"},
      {[](O& o) { policyOf(o).namespaceSelector = selecting("nobody"); }, "policies warning",
       "matches no namespace"},
      {[](O& o) { policyOf(o).namespaceSelector = selecting("platform"); }, "", "can take effect"},
  });
}

TEST(Checks, FaultsOfTheWebhook) {
  const auto addLater = [](O& o, Webhook webhook) {
    o.mutating->push_back({.name = "zz", .webhooks = {std::move(webhook)}});
  };
  const auto failClosed = [](O& o) { ownOf(o).webhooks[0].failsOpen = false; };
  expectEach({
      {[](O& o) { o.validating->clear(); }, "webhook-rules error", "validating VMs, validating the scaling"},
      {[](O& o) { ownOf(o).webhooks[0].path = ""; }, "webhook-paths error", "secret path to all.vmfit.io"},
      {[](O& o) { ownOf(o).webhooks[0].path = "/mutate"; }, "webhook-paths warning", "by guessing"},
      {[](O& o) { o.admissionPolicies->erase("vmfit-launchers"); }, "admission-policies error",
       "pose as a launcher"},
      {[](O& o) { switchAllOff(o), o.admissionPolicies = std::set<std::string>{"vmfit-webhook"}; }, "",
       "1 needed"},
      {[&](O& o) { failClosed(o), o.admissionPolicies->erase("vmfit-kata"); }, "admission-policies error",
       "Kata pods"},
      {[](O& o) { policyOf(o).perGuestGiB = 8_Gi; }, "policies warning", "perGuestGiB must be"},
      {[](O& o) { ownOf(o).webhooks[0].takesVmiUpdates = false; }, "webhook-rules error", "updates of VMIs"},
      {[](O& o) { ownOf(o).webhooks[0].host = "elsewhere"; }, "webhook-rules error", "different hosts"},
      {[](O& o) { ownOf(o).name = "prod-vmfit"; }, "webhook-order error", "defaults in virt-api-mutator"},
      {[](O& o) { ownOf(o).webhooks[0].reinvoked = false; }, "", "the last to change"},
      {[&](O& o) { addLater(o, {.takesPods = true}); }, "", "called again after 1 later"},
      {[&](O& o) { addLater(o, {.takesPods = true}), ownOf(o).webhooks[0].reinvoked = false; },
       "webhook-order error", "not IfNeeded"},
      {[&](O& o) { addLater(o, {.reinvoked = true, .takesVmis = true}); }, "webhook-order warning",
       "reinvoked too: zz"},
      {[](O& o) { ownOf(o).webhooks[0].namespaces = selecting("platform"); }, "", "1 of 2;"},
      {[](O& o) { switchAllOff(o), ownOf(o).webhooks[0].namespaces = selecting("nobody"); },
       "webhook-namespaces error", "matches no namespace"},
      {[](O& o) { (*o.webhook)->ready = 1; }, "webhook-replicas warning", "1 of 2 replicas"},
      {[](O& o) { (*o.webhook)->outdated = 2; }, "webhook-replicas warning",
       "leaves 2 pods with the former image"},
      {[](O& o) { (*o.webhook)->arguments.emplace_back("--tenant-overhead=forbid"); }, "installation error",
       "flags differ"},
      {[](O& o) { (*o.webhook)->arguments.emplace_back("--fit-helpers=false"); }, "installation error",
       "flags differ"},
      {[](O& o) { (*o.webhook)->ready = 0; }, "webhook-replicas error", "describe pods"},
      {[](O& o) { o.probe->outcome = Probe::Outcome::Untouched; }, "webhook-reachable error", "untouched"},
      {[](O& o) { o.probe = Probe{.outcome = Probe::Outcome::CallFailed, .quote = "i/o timeout"}; },
       "webhook-reachable error", "i/o timeout"},
      {failClosed, "", "VMs wait"},
      {[&](O& o) { failClosed(o), (*o.webhook)->wanted = 1; }, "failure-policy warning", "no second replica"},
      {[](O& o) { o.certificates.trust[0].authority.reset(); }, "ca-bundle error",
       "caBundle of all.vmfit.io"},
      {[](O& o) { o.certificates.trust[0].authority->until = kNow - 3h; }, "ca-bundle error",
       "expired 3 h ago"},
      {[](O& o) { o.certificates.trust[0].error = "another's"; }, "serving-certificate error", "(another's)"},
      {[](O& o) { o.certificates.serving->reset(); }, "serving-certificate error",
       "the Secret tls is missing"},
      {[](O& o) { *o.certificates.serving = {kNow - days(61), kNow + days(29)}; }, "", "good for 29 days"},
      {[](O& o) { *o.certificates.serving = {kNow - days(70), kNow + days(20)}; },
       "serving-certificate warning", "expires in 20 days"},
  });
}

TEST(Checks, FaultsOfWhatRuns) {
  const auto stale = [](O& o) { (*o.lease)->renewed = kNow - 10min; };
  const auto hold = [](O& o, const std::string& name, std::chrono::seconds age) {
    o.fleet->held[name] = {true, false, kNow - age};
  };
  expectEach({
      {[](O& o) { (*o.controller)->wanted = 0; }, "controller-replicas error", "scaled to zero"},
      {stale, "controller-lease error", "10 min ago, by leader"},
      {[&](O& o) { stale(o), (*o.lease)->seenToChange = true; }, "", "being renewed"},
      {[](O& o) { (*o.lease)->holder.clear(); }, "controller-lease error", "no controller holds"},
      {[](O& o) { o.agent->reset(); }, "agents error", "no DaemonSet"},
      {[](O& o) { o.fleet->nodes.insert({"b", "c", "d", "e", "f"}); }, "agents error",
       "without an agent on b, c, d and 2 more"},
      {[](O& o) { o.nodes->push_back({"new", "v1.34.0", true}); }, "agents warning", "no agent runs, on new"},
      {[](O& o) { o.agentPods->front().ready = false; }, "agents error", "is not ready on a"},
      {[](O& o) { o.agentPods->front().image = "vmfit:0"; }, "agents warning", "not yet vmfit:1 on a"},
      {[](O& o) {
         o.agentPods->clear(), o.namespaces->at(o.ns).set("pod-security.kubernetes.io/enforce", "baseline");
       },
       "agents error", "enforce=privileged"},
      {[](O& o) { (*o.gatedPods)["shop/p"] = {"ImagePullBackOff"}; }, "gated-pods error", "agent.gateImage"},
      {[](O& o) { (*o.gatedPods)["shop/p"] = {"", kNow - 45s}; }, "gated-pods warning", "over 30 s: shop/p"},
      {[](O& o) { (*o.gatedPods)["shop/p"] = {"", kNow - 3s}; }, "", "none is stuck"},
      {[&](O& o) { hold(o, "shop/db", 40s); }, "", "1 VM held for 40 s, while"},
      {[&](O& o) { hold(o, "a/a", 6min), hold(o, "b/b", 1h), hold(o, "c/c", 5min); }, "held-vms error",
       "2 VMs held for up to 60 min, which is longer than the controller's time limits together: b/b, a/a;"},
      {[&](O& o) {
         hold(o, "a/a", 6min), (*o.controller)->arguments.emplace_back("--guest-time-limit=600s");
       },
       "", "held for 6 min"},
      {[&](O& o) { hold(o, "a/a", 1h), o.fleet->held["a/a"].migrating = true; }, "", "held for 60 min"},
      {[&](O& o) { hold(o, "a/a", 1s), stale(o); }, "controller-lease error, held-vms error",
       "release-holds"},
      {[&](O& o) { hold(o, "a/a", 1s), o.mutating->clear(); }, "installation error, held-vms error",
       "no controller at work"},
      {[](O& o) { o.fleet->held["shop/db"] = {}; }, "held-vms warning", "somebody else"},
  });
}

TEST(Checks, WhatCouldNotBeReadIsUnknownAndNeverOk) {
  const auto error = [] { return tl::unexpected(FetchError{"forbidden", "ask"}); };
  const std::vector<std::pair<Change, std::string>> cases{
      {[&](O& o) { o.resizesPods = error(); }, "pod-resize"},
      {[&](O& o) { o.nodes = error(); }, "pod-resize, agents"},
      {[&](O& o) { o.kubevirts = error(); },
       "policies, kubevirt-release, reserved-overhead, rollout-strategy, update-methods"},
      {[&](O& o) { o.definitions = error(); }, "crds"},
      {[&](O& o) { o.policies = error(); }, "policies"},
      {[&](O& o) { o.admissionPolicies = error(); }, "admission-policies"},
      {[&](O& o) { o.validating = error(); },
       "webhook-rules, webhook-paths, failure-policy, ca-bundle, serving-certificate"},
      {[&](O& o) { o.webhook = error(); }, "installation, versions, webhook-replicas"},
      {[&](O& o) { o.controller = error(); }, "versions, crds, controller-replicas"},
      {[&](O& o) { o.agentPods = error(); }, "agents"},
      {[&](O& o) { o.lease = error(), o.fleet->held["a/a"].ours = true; }, "controller-lease, held-vms"},
      {[&](O& o) { o.certificates.serving = error(); }, "serving-certificate"},
      {[&](O& o) { o.probe = error(); }, "webhook-reachable"},
      {[&](O& o) { o.fleet = error(); }, "pod-resize, agents, gated-pods, held-vms"},
      {[&](O& o) { o.missingOverhead = error(); }, "missing-overhead"},
      {[&](O& o) { o.kataClasses = error(); }, "kata-profiles"},
      {[&](O& o) { o.gatedPods = error(); }, "gated-pods"}};
  for (const auto& [change, ids] : cases) {
    std::vector<std::string> notOk;
    for (const CheckResult& result : after(change).results) {
      if (result.status == Status::Ok || result.status == Status::Skipped) continue;
      EXPECT_EQ(result.status, Status::Unknown) << result.id;
      notOk.emplace_back(result.id);
    }
    EXPECT_EQ(joined(notOk), ids);
  }
  const Report blind = after([&](O& o) { o.mutating = error(); });
  EXPECT_EQ(blind.count(Status::Unknown), 24);
  EXPECT_FALSE(blind.installed);
}

TEST(Checks, AHoldIsNotGivenUpOnWhereTheSettingsAreOfANewerChart) {
  const Report report = after([](O& o) {
    ownOf(o).settings = fail("an unknown value");
    o.fleet->held["a/a"].ours = true;
  });
  EXPECT_EQ(std::ranges::find(report.results, "held-vms", &CheckResult::id)->status, Status::Unknown);
}

TEST(Fleet, AVmiThatRunsMayWaitAtAGateOnlyWhileItHasATarget) {
  const auto gatedWith = [](std::map<std::string, std::string> pods) {
    api::Instance vmi{.activePods = std::move(pods), .running = true};
    vmi.spec.annotations.set(api::kLedgerAnnotation, toJson(api::Ledger{.gatedTarget = true}));
    Fleet fleet;
    fleet.add(vmi);
    return fleet.gatedUids.size();
  };
  EXPECT_EQ(gatedWith({{"a", "node-a"}}), 0U);
  EXPECT_EQ(gatedWith({{"a", "node-a"}, {"b", "node-b"}}), 1U);
}

TEST(Probes, OnlyVmfitsOwnRefusalOrFailureCounts) {
  using enum Probe::Outcome;
  EXPECT_EQ(outcomeOfRefusal(R"(admission webhook "pods.vmfit.io" denied the request: no)"), Answered);
  EXPECT_EQ(outcomeOfRefusal(R"(admission webhook "check.vmfit.io" denied the request: no)"), std::nullopt);
  EXPECT_EQ(outcomeOfRefusal(R"(Internal error occurred: failed calling webhook "pods.vmfit.io": EOF)"),
            CallFailed);
  EXPECT_EQ(outcomeOfRefusal(R"(failed calling webhook "virtualmachineinstances-mutator.kubevirt.io": EOF)"),
            std::nullopt);
  for (const ProbeKind kind : {ProbeKind::Vmi, ProbeKind::Pod})
    EXPECT_EQ(outcomeOfAdmission(readYaml(api::metaOf, probeManifest(kind))), Untouched);
}

TEST(Probes, GoWhereTheWebhookIsCalled) {
  ClusterInfo cluster = healthy();
  EXPECT_EQ(probeNamespace(cluster, "shop").value(), "shop");
  ownOf(cluster).webhooks[0].namespaces = selecting("platform");
  EXPECT_EQ(probeNamespace(cluster, "shop").value(), "vmfit-system");
  ownOf(cluster).webhooks[0].namespaces = selecting("nobody");
  EXPECT_FALSE(probeNamespace(cluster, "shop"));
}

}  // namespace
}  // namespace vmfit::doctor
