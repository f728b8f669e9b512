// Whether what the chart has installed is whole and of one piece, and whether the policies take effect.

#include <algorithm>
#include <iterator>
#include <tuple>

#include "core/base/text.h"
#include "query/doctor/definitions.h"
#include "query/doctor/examination.h"

namespace vmfit::doctor {
namespace {

/// Empty for a CRD that nothing uses.
std::string_view userOf(std::string_view definition, const Examination& exam) {
  if (definition.starts_with("killrecords.")) return exam.vmfit.agent ? "the agent" : "";
  if (definition.starts_with("instancerecords.")) return exam.vmfit.inPlace.overhead ? "the controller" : "";
  if (definition.starts_with("rescuerequests.")) return exam.seen.rescues() ? "rescue" : "";
  return "the webhook";
}

bool runsAsRecorded(const Part& part, const api::Installation& vmfit) {
  return (part.flag("--agent").value_or("false") != "false") == vmfit.agent &&
         (part.flag("--fit-helpers").value_or("true") != "false") == vmfit.fitsHelpers &&
         api::parseTenantOverheadCap(part.flag("--tenant-overhead").value_or("")).value_or(std::nullopt) ==
             vmfit.tenantOverheadCap &&
         api::parseInPlace(part.flag("--in-place").value_or("")).value_or(api::InPlace()) == vmfit.inPlace;
}

bool permits(const api::KubeVirtConfig& kubevirt, const std::string& device) {
  const auto& permitted = kubevirt.permittedDevices;
  return !permitted ||
         std::ranges::count(permitted->vfio, device) + std::ranges::count(permitted->usb, device) > 0;
}

void checkEffect(Examination& exam, const std::string& name, const api::Policy& policy) {
  using enum api::Policy::Devices;
  const auto idle = [&](std::string_view why, std::string fix) {
    exam.report(Status::Warning, fmt::format("the policy {} has no effect: {}", name, why), std::move(fix),
                {name});
  };
  const WebhookConfiguration& own = *ownAmong(exam.seen.mutating);
  const auto selected = [&](const auto& ns) {
    return policy.namespaceSelector.matches(ns.second) && own.serves(ns.second);
  };
  const api::KubeVirtConfig* kubevirt = exam.env ? exam.env->kubevirt : nullptr;
  const bool addsMemory =
      std::max({policy.perVm, policy.perDevice, policy.perVcpu, policy.perGuestGiB}) > Bytes();
  if (!addsMemory && policy.locks == api::Policy::Locks::None) {
    idle("it asks for nothing", "give it spec.memory or spec.locksGuestMemory");
  } else if (kubevirt && policy.devices == BindingPlugin &&
             !kubevirt->bindingPlugins.contains(policy.deviceName)) {
    idle(fmt::format("KubeVirt has no binding plugin named {}", policy.deviceName),
         "correct the name, or register the plugin under the KubeVirt object's network.binding");
  } else if (kubevirt && (policy.devices == Gpu || policy.devices == HostDevice) &&
             !permits(*kubevirt, policy.deviceName)) {
    idle(fmt::format("KubeVirt permits no device named {}", policy.deviceName),
         "correct the name, or add the device to the KubeVirt object's permittedHostDevices");
  } else if (!policy.namespaceSelector.requirements.empty() && exam.has(exam.seen.namespaces) &&
             std::ranges::none_of(*exam.seen.namespaces, selected)) {
    idle("its namespaceSelector matches no namespace that the webhook serves",
         "correct the selector, or label a namespace");
  }
}

}  // namespace

void checkInstallation(Examination& exam) {
  if (!exam.has(exam.seen.mutating)) return;
  std::vector<std::string> names;
  for (const WebhookConfiguration& each : *exam.seen.mutating) {
    if (each.ours) names.push_back(each.name);
  }
  const WebhookConfiguration* own = ownAmong(exam.seen.mutating);
  if (!own) {
    exam.report(
        Status::Error, "vmfit is not installed: no MutatingWebhookConfiguration is labelled as its own",
        "install the chart, as docs/install.md shows. `vmfit explain` and `vmfit check` work without it");
  } else if (names.size() > 1) {
    exam.reportAll(Status::Error, "vmfit is installed more than once, and each writes the same field:",
                   "uninstall all but one", std::move(names));
  } else if (!own->settings) {
    exam.report(Status::Error,
                fmt::format("the MutatingWebhookConfiguration {} cannot be read: {}", own->name,
                            own->settings.error().message),
                Examination::restoreFromChart(), std::move(names));
  } else if (exam.has(exam.seen.webhook) && *exam.seen.webhook &&
             !runsAsRecorded(**exam.seen.webhook, exam.vmfit)) {
    exam.report(Status::Error,
                "the webhook's flags differ from the annotations on its configuration, by which the agent "
                "and the commands go",
                Examination::restoreFromChart());
  }
  exam.pass("found, and its settings agree");
}

void checkVersions(Examination& exam) {
  const Observations& seen = exam.seen;
  const std::string& installed = ownAmong(seen.mutating)->version;
  if (installed != seen.ownVersion) {
    exam.report(Status::Warning,
                fmt::format("this command is vmfit {} and the chart is {}, so they may not size alike",
                            seen.ownVersion, installed.empty() ? "of no stated version" : installed),
                "use the same release of both");
  }
  std::set<std::string> images;
  for (const auto* part : {&seen.webhook, &seen.controller, &seen.agent}) {
    if (!exam.has(*part)) return;
    if (**part) images.insert((**part)->image);
  }
  if (images.size() > 1)
    exam.reportAll(Status::Warning, "the webhook, the controller and the agent have different images:",
                   Examination::restoreFromChart(), {images.begin(), images.end()});
  exam.pass(
      fmt::format("chart and command {}{}", installed, images.empty() ? "" : ", image " + *images.begin()));
}

void checkDefinitions(Examination& exam) {
  if (!exam.has(exam.seen.definitions)) return;
  const std::string fix =
      "Helm never upgrades a CRD, so run `kubectl apply --server-side --force-conflicts -f "
      "deploy/helm/vmfit/crds`";
  // A cluster on another release may need less than this command knows of.
  const bool sameRelease = ownAmong(exam.seen.mutating)->version == exam.seen.ownVersion;
  std::int64_t needed = 0;
  for (const auto& [name, shipped] : shippedOutlines()) {
    const std::string_view user = userOf(name, exam);
    if (user.empty()) continue;
    ++needed;
    const auto installed = exam.seen.definitions->find(name);
    if (installed == exam.seen.definitions->end()) {
      exam.report(Status::Error, fmt::format("the CRD {} is missing, and {} needs it", name, user), fix,
                  {name});
      continue;
    }
    std::vector<std::string> lacking;
    std::ranges::set_difference(shipped, installed->second, std::back_inserter(lacking));
    if (lacking.empty()) continue;
    exam.report(sameRelease ? Status::Error : Status::Warning,
                fmt::format("the CRD {} is out of date: it lacks {}{}", name, lacking.front(),
                            lacking.size() > 1 ? fmt::format(" and {} more", lacking.size() - 1) : ""),
                fix, {name});
  }
  // Only the controller's flags tell whether rescue is on.
  if (!exam.vmfit.inPlace.overhead || exam.has(exam.seen.controller))
    exam.pass(fmt::format("{} in use, and current", counted(needed, "CRD")));
}

void checkPolicies(Examination& exam) {
  if (!exam.has(exam.seen.policies)) return;
  const std::vector<Policy>& policies = *exam.seen.policies;
  for (const auto& [name, spec] : policies) {
    if (spec) {
      checkEffect(exam, name, *spec);
      if (const Result<void> plausible = api::checkLimits(*spec); !plausible)
        exam.report(Status::Warning, fmt::format("in the policy {}, {}", name, plausible.error().message),
                    fmt::format("correct it with `kubectl edit overheadpolicy {}`", name), {name});
    } else {
      exam.report(Status::Error,
                  fmt::format("the policy {} cannot be read, and is ignored: {}", name, spec.error().message),
                  fmt::format("correct it with `kubectl edit overheadpolicy {}`", name), {name});
    }
  }
  if (policies.empty()) return exam.pass("none");
  if (exam.has(exam.seen.kubevirts) && exam.seen.kubevirts->empty())
    exam.report(Status::Warning, "policies are for KubeVirt's VMs, and KubeVirt is not installed",
                "install KubeVirt, or delete them");
  if (!exam.env && exam.verdicts.empty())
    exam.report(Status::Unknown, "policies cannot be held against this KubeVirt's settings",
                "see kubevirt-release");
  exam.pass(fmt::format("{}, and each can take effect", policies.size()));
}

void checkAdmissionPolicies(Examination& exam) {
  if (!exam.has(exam.seen.admissionPolicies)) return;
  const api::Installation& vmfit = exam.vmfit;
  const bool failsClosed = !std::ranges::all_of(ownAmong(exam.seen.mutating)->webhooks, &Webhook::failsOpen);
  std::int64_t needed = 0;
  for (const auto& [name, isNeeded, risk] : {
           std::tuple{"vmfit-webhook", true, "the webhook's token can have any object sent to any server"},
           std::tuple{"vmfit-launchers", vmfit.agent || vmfit.inPlace.overhead,
                      "any pod can pose as a launcher"},
           std::tuple{"vmfit-controller", vmfit.inPlace.overhead,
                      "the controller's token can resize any pod"},
           std::tuple{"vmfit-guest-size", vmfit.inPlace.guest,
                      "a refused shrink reaches the guest while the webhook is down"},
           std::tuple{"vmfit-kata", failsClosed, "Kata pods get no remedy while the webhook is down"},
       }) {
    needed += isNeeded ? 1 : 0;
    if (!isNeeded || exam.seen.admissionPolicies->contains(name)) continue;
    exam.report(
        Status::Error,
        fmt::format("the ValidatingAdmissionPolicy {} is missing or has no binding that denies, so {}", name,
                    risk),
        Examination::restoreFromChart(), {name});
  }
  exam.pass(fmt::format("{} needed, and in force", needed));
}

}  // namespace vmfit::doctor
