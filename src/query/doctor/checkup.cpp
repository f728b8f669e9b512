#include "query/doctor/checkup.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "query/doctor/examination.h"

namespace vmfit::doctor {
namespace {

constexpr std::size_t kMostNamed = 3;

enum class Needs : std::uint8_t { Nothing, Vmfit, Agent, Controller, GuestResizing };

struct Check {
  std::string_view id;
  Needs needs;
  void (*run)(Examination&);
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
    {"missing-overhead", Needs::Vmfit, checkMissingOverhead},
    // Holds outlast whatever made them.
    {"held-vms", Needs::Nothing, checkHolds},
});

/// If not, the examination is left with the reason.
bool applies(Needs needs, Examination& exam) {
  if (needs == Needs::Nothing) return true;
  if (!exam.has(exam.seen.mutating)) return false;
  const WebhookConfiguration* own = ownAmong(exam.seen.mutating);
  if (!own) {
    exam.skip("vmfit is not installed");
  } else if (!own->settings) {
    exam.report(Status::Unknown, "what is switched on cannot be told", "see installation");
  } else if (needs == Needs::Agent && !exam.vmfit.agent) {
    exam.skip("agent.enabled is off");
  } else if (needs == Needs::Controller && !exam.vmfit.inPlace.overhead) {
    exam.skip("resize.enabled is off");
  } else if (needs == Needs::GuestResizing && !exam.vmfit.inPlace.guest) {
    exam.skip("resize.writeStatus is off");
  }
  return exam.verdicts.empty();
}

std::vector<std::string> switchedOn(const api::Installation& vmfit, const Observations& seen) {
  std::vector<std::string> names;
  for (const auto& [on, name] :
       {std::pair{vmfit.agent, "agent.enabled"}, std::pair{vmfit.inPlace.overhead, "resize.enabled"},
        std::pair{vmfit.inPlace.guest, "resize.writeStatus"},
        std::pair{vmfit.inPlace.shrink, "resize.shrink"},
        std::pair{vmfit.inPlace.vfioMemory, "resize.vfioMemory"},
        std::pair{seen.rescues(), "rescue.enabled"}}) {
    if (on) names.emplace_back(name);
  }
  return names;
}

}  // namespace

std::string_view nameOf(Status status) {
  constexpr std::array kNames{"ok", "skipped", "unknown", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::int64_t Checkup::count(Status status) const {
  return std::ranges::count(verdicts, status, &CheckResult::status);
}

void Examination::pass(std::string message) {
  if (verdicts.empty()) report(Status::Ok, std::move(message), "");
}

void Examination::skip(std::string message) { report(Status::Skipped, std::move(message), ""); }

void Examination::report(Status status, std::string message, std::string fix,
                         std::vector<std::string> objects) {
  if (std::ranges::count(verdicts, message, &CheckResult::message) > 0) return;
  verdicts.push_back({{}, status, std::move(message), std::move(fix), std::move(objects)});
}

void Examination::reportAll(Status status, std::string_view message, std::string fix,
                            std::vector<std::string> objects) {
  if (objects.empty()) return;
  const std::size_t named = std::min(objects.size(), kMostNamed);
  std::string text = fmt::format("{} {}", message, joined(std::span(objects).first(named)));
  if (named < objects.size()) text += fmt::format(" and {} more", objects.size() - named);
  report(status, std::move(text), std::move(fix), std::move(objects));
}

std::string Examination::kubectl(std::string_view arguments) const {
  return fmt::format("`kubectl -n {} {}`", seen.ns, arguments);
}

std::string Examination::restoreFromChart() {
  return "apply the chart again, with `helm upgrade --reset-then-reuse-values`";
}

Checkup examine(const Observations& seen) {
  const api::Context context = contextOf(seen);
  const Result<sizing::Environment> env = sizing::makeEnvironment(context);
  const WebhookConfiguration* own = ownAmong(seen.mutating);
  const api::Installation vmfit = own && own->settings ? *own->settings : api::Installation();

  Checkup checkup;
  if (own) checkup.installed = {own->version, seen.ns, switchedOn(vmfit, seen)};
  for (const Check& check : kChecks) {
    Examination exam{seen, vmfit, env && env->knowsKubeVirt() ? &*env : nullptr};
    if (applies(check.needs, exam)) check.run(exam);
    for (CheckResult& verdict : exam.verdicts)
      checkup.verdicts.emplace_back(std::move(verdict)).id = check.id;
  }
  return checkup;
}

}  // namespace vmfit::doctor
