// Whether what the chart has installed is whole and of one piece, and whether the policies take effect.

#include <algorithm>
#include <iterator>
#include <tuple>

#include "core/base/text.h"
#include "core/sizing/distribution.h"
#include "query/doctor/check_context.h"

namespace vmfit::doctor {
namespace {

/// Empty for a CRD that nothing uses.
std::string_view userOf(std::string_view definition, const CheckContext& check) {
  if (definition.starts_with("killrecords.")) return check.vmfit.agent ? "the agent" : "";
  if (definition.starts_with("instancerecords.")) return check.vmfit.inPlace.overhead ? "the controller" : "";
  if (definition.starts_with("rescuerequests.")) return check.cluster.rescues() ? "rescue" : "";
  if (definition.starts_with("autoscalerecords.")) return check.cluster.autoscales() ? "the autoscaler" : "";
  return "the webhook";
}

bool runsAsRecorded(const Component& component, const api::Installation& vmfit) {
  return (component.flag("--agent").value_or("false") != "false") == vmfit.agent &&
         (component.flag("--fit-helpers").value_or("true") != "false") == vmfit.fitsHelpers &&
         api::parseArchitectures(component.flag("--architectures").value_or("")) == vmfit.architectures &&
         api::parseTenantOverheadCap(component.flag("--tenant-overhead").value_or(""))
                 .value_or(std::nullopt) == vmfit.tenantOverheadCap &&
         api::parseInPlace(component.flag("--in-place").value_or("")).value_or(api::InPlace()) ==
             vmfit.inPlace;
}

bool permits(const api::KubeVirtConfig& kubevirt, const std::string& device) {
  const auto& permitted = kubevirt.permittedDevices;
  return !permitted ||
         std::ranges::count(permitted->vfio, device) + std::ranges::count(permitted->usb, device) > 0;
}

void checkEffect(CheckContext& check, const std::string& name, const api::Policy& policy) {
  using enum api::Policy::Devices;
  const auto idle = [&](std::string_view why, std::string fix) {
    check.warn(fmt::format("the policy {} has no effect: {}", name, why), std::move(fix), {name});
  };
  const WebhookConfiguration& own = *ownAmong(check.cluster.mutating);
  const auto selected = [&](const auto& ns) {
    return policy.namespaceSelector.matches(ns.second) && own.serves(ns.second);
  };
  const api::KubeVirtConfig* kubevirt = check.env ? check.env->kubevirt : nullptr;
  const bool addsMemory =
      std::max({policy.perVm, policy.perDevice, policy.perVcpu, policy.perGuestGiB}) > Bytes();
  if (!addsMemory && policy.locks == api::Policy::Locks::None) {
    idle("it asks for nothing", "give it spec.memory or spec.locksGuestMemory");
  } else if (kubevirt && policy.devices == BindingPlugin &&
             !kubevirt->bindingPlugins.contains(policy.deviceName)) {
    idle(fmt::format("KubeVirt has no binding plugin named {}", policy.deviceName),
         "correct the name, or register the plugin under " +
             sizing::placeOfSetting("spec.configuration.network.binding", *check.env));
  } else if (kubevirt && (policy.devices == Gpu || policy.devices == HostDevice) &&
             !permits(*kubevirt, policy.deviceName)) {
    idle(fmt::format("KubeVirt permits no device named {}", policy.deviceName),
         "correct the name, or add the device to " +
             sizing::placeOfSetting("spec.configuration.permittedHostDevices", *check.env));
  } else if (!policy.namespaceSelector.requirements.empty() && check.has(check.cluster.namespaces) &&
             std::ranges::none_of(*check.cluster.namespaces, selected)) {
    idle("its namespaceSelector matches no namespace that the webhook serves",
         "correct the selector, or label a namespace");
  }
}

}  // namespace

void checkInstallation(CheckContext& check) {
  if (!check.has(check.cluster.mutating)) return;
  std::vector<std::string> names;
  for (const WebhookConfiguration& each : *check.cluster.mutating) {
    if (each.ours) names.push_back(each.name);
  }
  const WebhookConfiguration* own = ownAmong(check.cluster.mutating);
  if (!own) {
    check.error(
        "vmfit is not installed: no MutatingWebhookConfiguration is labelled as its own",
        "install the chart, as docs/install.md shows. `vmfit explain` and `vmfit check` work without it");
  } else if (names.size() > 1) {
    check.reportAll(Status::Error, "vmfit is installed more than once, and each writes the same field:",
                    "uninstall all but one", std::move(names));
  } else if (!own->settings) {
    check.error(fmt::format("the MutatingWebhookConfiguration {} cannot be read: {}", own->name,
                            own->settings.error().message),
                kRestoreFromChart, std::move(names));
  } else if (check.has(check.cluster.webhook) && *check.cluster.webhook &&
             !runsAsRecorded(**check.cluster.webhook, check.vmfit)) {
    check.error(
        "the webhook's flags differ from the annotations on its configuration, by which the agent "
        "and the commands go",
        kRestoreFromChart);
  }
  check.pass("found, and its settings agree");
}

void checkVersions(CheckContext& check) {
  const ClusterInfo& cluster = check.cluster;
  const std::string& installed = ownAmong(cluster.mutating)->version;
  if (installed != cluster.ownVersion) {
    check.warn(fmt::format("this command is vmfit {} and the chart is {}, so they may not size alike",
                           cluster.ownVersion, installed.empty() ? "of no stated version" : installed),
               "use the same release of both");
  }
  std::set<std::string> images;
  for (const auto* component : {&cluster.webhook, &cluster.controller, &cluster.agent}) {
    if (!check.has(*component)) return;
    if (**component) images.insert((**component)->image);
  }
  if (images.size() > 1)
    check.reportAll(Status::Warning,
                    "the webhook, the controller and the agent have different images:", kRestoreFromChart,
                    {images.begin(), images.end()});
  check.pass(
      fmt::format("chart and command {}{}", installed, images.empty() ? "" : ", image " + *images.begin()));
}

void checkDefinitions(CheckContext& check) {
  if (!check.has(check.cluster.definitions)) return;
  const std::string fix =
      "Helm never upgrades a CRD, so run `kubectl apply --server-side --force-conflicts -f "
      "deploy/helm/vmfit/crds`";
  // A cluster on another release may need less than this command knows of.
  const bool sameRelease = ownAmong(check.cluster.mutating)->version == check.cluster.ownVersion;
  std::int64_t needed = 0;
  for (const auto& [name, shipped] : shippedCrds()) {
    const std::string_view user = userOf(name, check);
    if (user.empty()) continue;
    ++needed;
    const auto installed = check.cluster.definitions->find(name);
    if (installed == check.cluster.definitions->end()) {
      check.error(fmt::format("the CRD {} is missing, and {} needs it", name, user), fix, {name});
      continue;
    }
    std::vector<std::string> lacking;
    std::ranges::set_difference(shipped, installed->second, std::back_inserter(lacking));
    if (lacking.empty()) continue;
    check.report(sameRelease ? Status::Error : Status::Warning,
                 fmt::format("the CRD {} is out of date: it lacks {}{}", name, lacking.front(),
                             lacking.size() > 1 ? fmt::format(" and {} more", lacking.size() - 1) : ""),
                 fix, {name});
  }
  // Only the controller's flags tell whether rescue and the autoscaler are on.
  if (!check.vmfit.inPlace.overhead || check.has(check.cluster.controller))
    check.pass(fmt::format("{} in use, and current", counted(needed, "CRD")));
}

void checkPolicies(CheckContext& check) {
  if (!check.has(check.cluster.policies)) return;
  const std::vector<Policy>& policies = *check.cluster.policies;
  for (const auto& [name, spec] : policies) {
    if (spec) {
      checkEffect(check, name, *spec);
      if (const Result<void> plausible = api::checkLimits(*spec); !plausible)
        check.warn(fmt::format("in the policy {}, {}", name, plausible.error().message),
                   fmt::format("correct it with `kubectl edit overheadpolicy {}`", name), {name});
    } else {
      check.error(fmt::format("the policy {} cannot be read, and is ignored: {}", name, spec.error().message),
                  fmt::format("correct it with `kubectl edit overheadpolicy {}`", name), {name});
    }
  }
  if (policies.empty()) return check.pass("none");
  if (check.has(check.cluster.kubevirts) && check.cluster.kubevirts->empty())
    check.warn("policies are for KubeVirt's VMs, and KubeVirt is not installed",
               "install KubeVirt, or delete them");
  if (!check.env && check.results.empty())
    check.report(Status::Unknown, "policies cannot be compared with this KubeVirt's settings",
                 "see kubevirt-release");
  check.pass(fmt::format("{}, and each can take effect", policies.size()));
}

void checkAdmissionPolicies(CheckContext& check) {
  if (!check.has(check.cluster.admissionPolicies)) return;
  const api::Installation& vmfit = check.vmfit;
  const bool failsClosed =
      !std::ranges::all_of(ownAmong(check.cluster.mutating)->webhooks, &Webhook::failsOpen);
  std::int64_t needed = 0;
  for (const auto& [name, isNeeded, risk] : {
           std::tuple{"vmfit-webhook", true, "the webhook's token can have any object sent to any server"},
           std::tuple{"vmfit-launchers", vmfit.agent || vmfit.inPlace.overhead,
                      "any pod can pose as a launcher"},
           std::tuple{"vmfit-controller", vmfit.inPlace.overhead,
                      "the controller's token can resize any pod"},
           std::tuple{"vmfit-guest-size", vmfit.inPlace.guest,
                      "a refused shrink reaches the guest while the webhook is down"},
           std::tuple{"vmfit-in-place-only", vmfit.inPlace.shrink,
                      "an autoscaled VM can be migrated while the webhook is down"},
           std::tuple{"vmfit-growing-guests", vmfit.inPlace.guest,
                      "a growing guest can be migrated into too small a pod while the webhook is down"},
           std::tuple{"vmfit-autoscaler", check.cluster.autoscales(),
                      "the controller's token can edit any VM"},
           std::tuple{"vmfit-kata", failsClosed, "Kata pods get no remedy while the webhook is down"},
       }) {
    needed += isNeeded ? 1 : 0;
    if (!isNeeded || check.cluster.admissionPolicies->contains(name)) continue;
    check.error(
        fmt::format("the ValidatingAdmissionPolicy {} is missing or has no binding that denies, so {}", name,
                    risk),
        kRestoreFromChart, {name});
  }
  check.pass(fmt::format("{} needed, and in force", needed));
}

}  // namespace vmfit::doctor
