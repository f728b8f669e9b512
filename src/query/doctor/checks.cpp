#include "query/doctor/checks.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "query/doctor/check_context.h"

namespace vmfit::doctor {
namespace {

constexpr std::size_t kMostNamed = 3;

enum class Needs : std::uint8_t { Nothing, Vmfit, Agent, Controller, GuestResizing };

struct Check {
  std::string_view id;
  Needs needs;
  void (*run)(CheckContext&);
};

constexpr auto kChecks = std::to_array<Check>({
    {"installation", Needs::Nothing, checkInstallation},
    {"versions", Needs::Vmfit, checkVersions},
    {"crds", Needs::Vmfit, checkDefinitions},
    {"policies", Needs::Vmfit, checkPolicies},
    {"admission-policies", Needs::Vmfit, checkAdmissionPolicies},
    {"kubernetes-release", Needs::Nothing, checkKubernetes},
    {"pod-resize", Needs::Controller, checkPodResize},
    {"kubevirt-release", Needs::Nothing, checkKubeVirt},
    {"reserved-overhead", Needs::Vmfit, checkReservedOverhead},
    {"rollout-strategy", Needs::GuestResizing, checkRolloutStrategy},
    {"update-methods", Needs::GuestResizing, checkUpdateMethods},
    {"webhook-rules", Needs::Vmfit, checkConfigurations},
    {"webhook-paths", Needs::Vmfit, checkWebhookPaths},
    {"webhook-order", Needs::Vmfit, checkWebhookOrder},
    {"webhook-namespaces", Needs::Vmfit, checkWebhookNamespaces},
    {"webhook-replicas", Needs::Vmfit, checkWebhookReplicas},
    {"webhook-reachable", Needs::Vmfit, checkReachable},
    {"failure-policy", Needs::Vmfit, checkFailurePolicy},
    {"ca-bundle", Needs::Vmfit, checkBundles},
    {"serving-certificate", Needs::Vmfit, checkServingCertificate},
    {"controller-replicas", Needs::Controller, checkControllerReplicas},
    {"controller-lease", Needs::Controller, checkLease},
    {"agents", Needs::Agent, checkAgents},
    {"gated-pods", Needs::Agent, checkGates},
    {"kata-profiles", Needs::Agent, checkKataProfiles},
    {"missing-overhead", Needs::Vmfit, checkMissingOverhead},
    // Holds outlast whatever made them.
    {"held-vms", Needs::Nothing, checkHolds},
});

/// If not, the check has reported why.
bool applies(Needs needs, CheckContext& check) {
  if (needs == Needs::Nothing) return true;
  if (!check.has(check.cluster.mutating)) return false;
  const WebhookConfiguration* own = ownAmong(check.cluster.mutating);
  if (!own) {
    check.skip("vmfit is not installed");
  } else if (!own->settings) {
    check.report(Status::Unknown, "what is switched on cannot be told", "see installation");
  } else if (needs == Needs::Agent && !check.vmfit.agent) {
    check.skip("agent.enabled is off");
  } else if (needs == Needs::Controller && !check.vmfit.inPlace.overhead) {
    check.skip("resize.enabled is off");
  } else if (needs == Needs::GuestResizing && !check.vmfit.inPlace.guest) {
    check.skip("resize.writeStatus is off");
  }
  return check.results.empty();
}

std::vector<std::string> switchedOn(const api::Installation& vmfit, const ClusterInfo& cluster) {
  std::vector<std::string> names;
  for (const auto& [on, name] :
       {std::pair{vmfit.agent, "agent.enabled"}, std::pair{vmfit.inPlace.overhead, "resize.enabled"},
        std::pair{vmfit.inPlace.guest, "resize.writeStatus"},
        std::pair{vmfit.inPlace.shrink, "resize.shrink"}, std::pair{cluster.rescues(), "rescue.enabled"},
        std::pair{cluster.autoscales(), "autoscale.enabled"}}) {
    if (on) names.emplace_back(name);
  }
  return names;
}

}  // namespace

std::string_view nameOf(Status status) {
  constexpr std::array kNames{"ok", "skipped", "unknown", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::int64_t Report::count(Status status) const {
  return std::ranges::count(results, status, &CheckResult::status);
}

void CheckContext::pass(std::string message) {
  if (results.empty()) report(Status::Ok, std::move(message), "");
}

void CheckContext::skip(std::string message) { report(Status::Skipped, std::move(message), ""); }

void CheckContext::report(Status status, std::string message, std::string fix,
                          std::vector<std::string> objects) {
  if (std::ranges::count(results, message, &CheckResult::message) > 0) return;
  results.push_back({{}, status, std::move(message), std::move(fix), std::move(objects)});
}

void CheckContext::reportAll(Status status, std::string_view message, std::string fix,
                             std::vector<std::string> objects) {
  if (objects.empty()) return;
  const std::size_t named = std::min(objects.size(), kMostNamed);
  std::string text = fmt::format("{} {}", message, joined(std::span(objects).first(named)));
  if (named < objects.size()) text += fmt::format(" and {} more", objects.size() - named);
  report(status, std::move(text), std::move(fix), std::move(objects));
}

std::string CheckContext::kubectl(std::string_view arguments) const {
  return fmt::format("`kubectl -n {} {}`", cluster.ns, arguments);
}

Report runChecks(const ClusterInfo& cluster) {
  const api::Context context = contextOf(cluster);
  const Result<sizing::Environment> env = sizing::makeEnvironment(context);
  const WebhookConfiguration* own = ownAmong(cluster.mutating);
  const api::Installation vmfit = own && own->settings ? *own->settings : api::Installation();

  Report report;
  if (own) report.installed = {own->version, cluster.ns, switchedOn(vmfit, cluster)};
  for (const auto& [id, needs, run] : kChecks) {
    CheckContext check{cluster, vmfit, env && env->knowsKubeVirt() ? &*env : nullptr};
    if (applies(needs, check)) run(check);
    for (CheckResult& result : check.results) report.results.emplace_back(std::move(result)).id = id;
  }
  return report;
}

}  // namespace vmfit::doctor
