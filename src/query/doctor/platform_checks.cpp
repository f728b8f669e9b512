// Whether Kubernetes and KubeVirt, as they are set up, can do what is switched on.

#include <charconv>

#include "core/base/text.h"
#include "core/sizing/kubevirt/known_releases.h"
#include "query/doctor/examination.h"

namespace vmfit::doctor {
namespace {

/// Resizing a pod is beta, and so on by default.
constexpr int kOldestKubernetes = 33;
constexpr int kLowersMemoryLimits = 34;

/// The 34 of "v1.34.3-eks-1".
std::optional<int> minorOf(std::string_view version) {
  constexpr std::string_view kMajor = "v1.";
  int minor = 0;
  if (!version.starts_with(kMajor) ||
      std::from_chars(version.begin() + kMajor.size(), version.end(), minor).ec != std::errc())
    return std::nullopt;
  return minor;
}

/// If not, the examination is left with the reason.
bool knowsKubeVirt(Examination& exam) {
  if (exam.env || !exam.has(exam.seen.kubevirts)) return exam.env != nullptr;
  exam.seen.kubevirts->empty()
      ? exam.skip("KubeVirt is not installed")
      : exam.report(Status::Unknown, "vmfit cannot work with this KubeVirt", "see kubevirt-release");
  return false;
}

void checkRelease(Examination& exam, const KubeVirt& kubevirt) {
  const std::string& version = kubevirt.config->observedVersion;
  const std::string newest = sizing::newestRelease().name;
  if (version.empty()) {
    exam.report(Status::Warning,
                fmt::format("KubeVirt reports no release yet, so VMs are sized as for {}", newest),
                "wait until virt-operator has deployed it");
    return;
  }
  const bool isTag = !sizing::isReleaseNumber(version) && !sizing::releaseNamed(version);
  const std::string& number = isTag ? kubevirt.config->operatorVersion : version;
  if (!exam.env) {
    exam.report(Status::Error,
                fmt::format("{}. The webhook admits every object unchecked",
                            sizing::releaseNamed(number).error().message),
                "upgrade KubeVirt to one of those");
    return;
  }
  if (isTag && !sizing::isReleaseNumber(number)) {
    exam.report(Status::Warning,
                fmt::format("KubeVirt \"{}\" names no release, so VMs are sized as for {}", version, newest),
                "set KUBEVIRT_VERSION in virt-operator's environment to its release");
  } else if (!sizing::releaseNamed(number)) {
    exam.report(
        Status::Warning,
        fmt::format("KubeVirt {} is newer than {}, the last that this vmfit knows, so sizes may be off",
                    number, newest),
        "upgrade vmfit");
  }
  if (exam.vmfit.inPlace.guest && !exam.env->traits().triedResizeInPlace) {
    exam.report(
        Status::Error,
        fmt::format(
            "resize.writeStatus is on, but no guest is resized in place on KubeVirt {}, where that has "
            "never been tried",
            version),
        fmt::format("run KubeVirt {}, or switch resize.writeStatus off", newest));
  }
  if (kubevirt.rollingOut) {
    const bool upgrading = !kubevirt.targetVersion.empty() && kubevirt.targetVersion != version;
    exam.report(Status::Warning,
                fmt::format("KubeVirt {} is {}. Until that ends it migrates no VM for a resize{}", version,
                            upgrading ? "being upgraded to " + kubevirt.targetVersion : "being rolled out",
                            upgrading ? ", and new pods may differ from what vmfit predicts" : ""),
                "wait for it; `kubectl get kubevirt -A -o yaml` shows how far it is");
  }
  const std::string& standIn = exam.env->release.standIn;
  exam.pass(standIn.empty() ? version : fmt::format("{}, which is sized like {}", version, standIn));
}

/// Whether only `addedOverhead` can raise the lock limit that it asks for.
bool needsReservedOverhead(const api::Policy& policy, bool agent) {
  using enum api::Policy::Devices;
  const bool overwritten = policy.devices == Gpu || policy.devices == HostDevice || policy.devices == Sriov;
  return policy.locks != api::Policy::Locks::None && (overwritten || !agent);
}

}  // namespace

void checkKubernetes(Examination& exam) {
  const std::string& version = exam.seen.kubernetes;
  const std::optional<int> minor = minorOf(version);
  if (!minor) {
    exam.report(Status::Unknown, fmt::format("the API server calls its release \"{}\"", version),
                fmt::format("make sure that it is 1.{} or later", kOldestKubernetes));
  } else if (*minor < kOldestKubernetes) {
    exam.report(Status::Error, fmt::format("Kubernetes {} is too old for vmfit's chart", version),
                fmt::format("upgrade to 1.{} or later", kOldestKubernetes));
  } else if (exam.vmfit.inPlace.shrink && *minor < kLowersMemoryLimits) {
    exam.report(
        Status::Warning,
        fmt::format("resize.shrink is on, but Kubernetes {} never lowers a pod's memory limit", version),
        fmt::format("upgrade to 1.{} or later, or switch resize.shrink off", kLowersMemoryLimits));
  }
  exam.pass(version);
}

void checkPodResize(Examination& exam) {
  const Observations& seen = exam.seen;
  if (exam.has(seen.resizesPods) && !*seen.resizesPods) {
    exam.report(
        Status::Error, "the API server does not serve pods/resize, so no pod can grow",
        "switch on the feature gate InPlacePodVerticalScaling, in the API server and in the kubelets");
  }
  if (!exam.has(seen.nodes) || !exam.has(seen.fleet)) return;
  std::vector<std::string> old;
  std::vector<std::string> untold;
  std::int64_t nodes = 0;
  for (const ObservedNode& node : *seen.nodes) {
    if (!node.takesVms && !seen.fleet->nodes.contains(node.name)) continue;
    ++nodes;
    const std::optional<int> minor = minorOf(node.kubelet);
    if (!minor || *minor < kOldestKubernetes) (minor ? old : untold).push_back(node.name);
  }
  const std::string fix = fmt::format("run kubelet 1.{} or later there", kOldestKubernetes);
  exam.reportAll(Status::Error, "the kubelet is too old to resize a pod on", fix, std::move(old));
  exam.reportAll(Status::Unknown, "the kubelet does not tell its release on", fix, std::move(untold));
  exam.pass(nodes == 0 ? "served; no node takes VMs yet"
                       : fmt::format("served, and {} new enough", counted(nodes, "kubelet")));
}

void checkKubeVirt(Examination& exam) {
  if (!exam.has(exam.seen.kubevirts)) return;
  const std::vector<KubeVirt>& all = *exam.seen.kubevirts;
  if (all.empty() && exam.vmfit.inPlace.overhead) {
    exam.report(Status::Warning,
                "resize.enabled is on, but KubeVirt is not installed, and only its VMs are resized",
                "install KubeVirt, or switch resize.enabled off");
  } else if (all.empty()) {
    exam.pass("not installed, so only Kata pods are served");
  } else if (all.size() > 1) {
    std::vector<std::string> names;
    names.reserve(all.size());
    for (const KubeVirt& each : all) names.push_back(each.name);
    exam.reportAll(Status::Error,
                   "the webhook admits every object unchecked, because there are several KubeVirt objects:",
                   "delete all but the one that is deployed", std::move(names));
  } else if (!all.front().config) {
    exam.report(Status::Error,
                fmt::format("the KubeVirt object cannot be read, so its settings are ignored: {}",
                            all.front().config.error().message),
                "correct that field", {all.front().name});
  } else {
    checkRelease(exam, all.front());
  }
}

void checkReservedOverhead(Examination& exam) {
  if (!knowsKubeVirt(exam)) return;
  if (exam.env->acceptsReservedOverhead()) return exam.pass("available, so overhead goes into each VMI");
  if (!exam.has(exam.seen.policies)) return;
  std::vector<std::string> names;
  for (const Policy& policy : *exam.seen.policies) {
    if (policy.spec && needsReservedOverhead(*policy.spec, exam.vmfit.agent)) names.push_back(policy.name);
  }
  exam.reportAll(
      Status::Warning,
      "without KubeVirt's reservedOverhead, nothing raises a lock limit that is too low for the devices of "
      "these policies:",
      fmt::format(
          "{}add {} to the KubeVirt object's featureGates; `vmfit check -A` names the VMs that need it",
          exam.env->traits().hasReservedOverhead ? "" : "upgrade KubeVirt, and ",
          sizing::kReservedOverheadGate.name),
      std::move(names));
  exam.pass("not available, so overhead goes onto pods");
}

void checkRolloutStrategy(Examination& exam) {
  if (!knowsKubeVirt(exam)) return;
  if (!exam.env->kubevirt->liveUpdate) {
    exam.report(Status::Error,
                "KubeVirt's vmRolloutStrategy is Stage, so a new size waits for the VM's next start",
                "set spec.configuration.vmRolloutStrategy to LiveUpdate in the KubeVirt object");
  }
  exam.pass("LiveUpdate");
}

void checkUpdateMethods(Examination& exam) {
  if (!knowsKubeVirt(exam)) return;
  const bool migrates = exam.env->kubevirt->updatesByMigration;
  constexpr std::string_view kField =
      "spec.workloadUpdateStrategy.workloadUpdateMethods in the KubeVirt object";
  if (exam.seen.kubevirts->front().evicts) {
    exam.report(
        Status::Warning,
        fmt::format("Evict is among KubeVirt's update methods. When vmfit is away or cannot resize in place, "
                    "KubeVirt shuts down {}",
                    migrates ? "a VM that was given more sockets and cannot migrate"
                             : "a VM that was given a new size"),
        fmt::format("{} {}", migrates ? "remove Evict from" : "put LiveMigrate in place of Evict in",
                    kField));
  } else if (!migrates) {
    exam.report(Status::Warning,
                "LiveMigrate is not among KubeVirt's update methods, so a resize that cannot be done in "
                "place takes a restart",
                fmt::format("add LiveMigrate to {}", kField));
  }
  exam.pass("LiveMigrate, and no Evict");
}

}  // namespace vmfit::doctor
