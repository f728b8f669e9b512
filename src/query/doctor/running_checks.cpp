// Whether vmfit's parts are running, and whether any VM waits for one of them.

#include <algorithm>
#include <charconv>

#include "core/api/running.h"
#include "core/base/text.h"
#include "core/resize/planner.h"
#include "core/sizing/missing_overhead.h"
#include "query/doctor/examination.h"

namespace vmfit::doctor {
namespace {

using std::chrono::seconds;

/// The agent opens a gate as soon as libvirt runs.
constexpr seconds kLongestGate{30};
/// A controller that cannot get on with a VM releases it within this.
constexpr seconds kHoldGrace{60};

void checkReplicas(Examination& exam, const Seen<std::optional<Part>>& part, std::string_view component) {
  if (!exam.has(part)) return;
  const std::string name = fmt::format("vmfit-{}", component);
  if (!*part) {
    exam.report(Status::Error, fmt::format("there is no Deployment {} in {}", name, exam.seen.ns),
                Examination::restoreFromChart() + ", or give --vmfit-namespace");
    return;
  }
  const std::int64_t wanted = (*part)->wanted;
  const std::int64_t ready = (*part)->ready;
  const std::string describe =
      exam.kubectl(fmt::format("describe pods -l app.kubernetes.io/component={}", component));
  if (wanted == 0) {
    exam.report(Status::Error, fmt::format("{} is scaled to zero", name),
                "run " + exam.kubectl(fmt::format("scale deployment/{} --replicas=2", name)));
  } else if (ready < wanted) {
    exam.report(ready == 0 ? Status::Error : Status::Warning,
                fmt::format("{} has {} of {} ready", name, ready, counted(wanted, "replica")),
                describe + " says why");
  } else if ((*part)->outdated > 0) {
    exam.report(
        Status::Warning,
        fmt::format("the rollout of {} has not finished, and leaves {} with the former image and flags", name,
                    counted((*part)->outdated, "pod")),
        fmt::format("wait for it; if it is stuck, {} says why", describe));
  }
  exam.pass(fmt::format("{} of {} ready", ready, wanted));
}

/// The time limits of all its steps, one after another. The chart writes each in seconds.
seconds longestResize(const Seen<std::optional<Part>>& controller) {
  seconds sum = kHoldGrace;
  constexpr resize::ResizeLimits kUsual;
  for (auto [flag, limit] : {std::pair{"--kubelet-time-limit", kUsual.kubelet.count()},
                             std::pair{"--agent-time-limit", kUsual.agent.count()},
                             std::pair{"--guest-time-limit", kUsual.guest.count()}}) {
    const std::string_view text = controller && *controller ? (*controller)->flag(flag).value_or("") : "";
    if (text.find_first_not_of("0123456789") == text.size() - 1 && text.ends_with('s'))
      std::from_chars(text.begin(), text.end(), limit);
    sum += seconds(limit);
  }
  return sum;
}

std::string howToGetAgents(const Examination& exam) {
  if (const auto& namespaces = exam.seen.namespaces; namespaces && namespaces->contains(exam.seen.ns)) {
    const std::string* level = namespaces->at(exam.seen.ns).find("pod-security.kubernetes.io/enforce");
    if (level && *level != "privileged")
      return fmt::format(
          "run `kubectl label --overwrite namespace {} pod-security.kubernetes.io/enforce=privileged`",
          exam.seen.ns);
  }
  return fmt::format("widen agent.nodeSelector, affinity or tolerations; {} says if its pods are refused",
                     exam.kubectl("describe daemonset/vmfit-agent"));
}

/// By name: whether it runs any now.
std::map<std::string, bool> nodesForVms(const Observations& seen) {
  std::map<std::string, bool> nodes;
  if (seen.nodes) {
    for (const ObservedNode& node : *seen.nodes) {
      if (node.takesVms) nodes[node.name] = false;
    }
  }
  if (seen.fleet) {
    for (const std::string& node : seen.fleet->nodes) nodes[node] = true;
  }
  return nodes;
}

struct Holds {
  std::vector<std::string> names;  ///< The longest held comes first.
  std::optional<seconds> longest;

  void add(const std::string& name, std::optional<seconds> age) {
    names.push_back(name);
    if (age <= longest) return;
    longest = age;
    std::swap(names.front(), names.back());
  }
  /// "2 VMs held for up to 5 min".
  std::string describe() const {
    const std::string vms = counted(std::ssize(names), "VM") + " held";
    return longest ? fmt::format("{} for {}{}", vms, names.size() > 1 ? "up to " : "", roughly(*longest))
                   : vms;
  }
};

void checkOwnHolds(Examination& exam, const Holds& all, const Holds& overdue) {
  const Observations& seen = exam.seen;
  if (!exam.has(seen.mutating) || (exam.vmfit.inPlace.guest && !exam.has(seen.lease))) return;
  if (const WebhookConfiguration* own = ownAmong(seen.mutating); own && !own->settings)
    return exam.report(Status::Unknown,
                       all.describe() + ", and whether a controller should be at work cannot be told",
                       "see installation");
  if (!exam.vmfit.inPlace.guest || !*seen.lease || !(*seen.lease)->isLive(seen.now)) {
    exam.reportAll(Status::Error,
                   all.describe() +
                       " with no controller at work, so neither vmfit nor KubeVirt gets on with the resize:",
                   "run `vmfit release-holds`, which hands them to KubeVirt", all.names);
    return;
  }
  exam.reportAll(
      Status::Error, overdue.describe() + ", which is longer than the controller's time limits together:",
      "`vmfit why vm/NAME` says what it waits for, and `vmfit release-holds` hands all to KubeVirt",
      overdue.names);
  if (const auto& unseen = seen.fleet->unseenRecords)
    exam.report(Status::Unknown, unseen->message, unseen->fix);
}

}  // namespace

void checkWebhookReplicas(Examination& exam) { checkReplicas(exam, exam.seen.webhook, "webhook"); }

void checkControllerReplicas(Examination& exam) { checkReplicas(exam, exam.seen.controller, "controller"); }

void checkLease(Examination& exam) {
  if (!exam.has(exam.seen.lease)) return;
  const Lease lease = exam.seen.lease->value_or(Lease());
  if (lease.isLive(exam.seen.now)) return exam.pass("held, and being renewed");
  const std::string why = lease.holder.empty() || !lease.renewed
                              ? "no controller holds the Lease"
                              : fmt::format("the Lease was last renewed {} ago, by {}",
                                            roughly(exam.seen.now - *lease.renewed), lease.holder);
  exam.report(Status::Error, why + ", so nothing is resized in place or rescued",
              exam.kubectl("logs deployment/vmfit-controller") + " says why none leads");
}

void checkAgents(Examination& exam) {
  const Observations& seen = exam.seen;
  if (!exam.has(seen.agent) || !exam.has(seen.agentPods)) return;
  if (!*seen.agent) {
    exam.report(Status::Error, fmt::format("there is no DaemonSet vmfit-agent in {}", seen.ns),
                Examination::restoreFromChart());
    return;
  }
  std::map<std::string, bool> isReady;
  std::vector<std::string> outdated;
  for (const AgentPod& pod : *seen.agentPods) {
    if (pod.node.empty()) continue;
    isReady[pod.node] |= pod.ready;
    if (pod.image != (*seen.agent)->image) outdated.push_back(pod.node);
  }
  std::vector<std::string> bare;
  std::vector<std::string> bareAndIdle;
  const std::map<std::string, bool> nodes = nodesForVms(seen);
  for (const auto& [node, runsVms] : nodes) {
    if (!isReady.contains(node)) (runsVms ? bare : bareAndIdle).push_back(node);
  }
  std::vector<std::string> unready;
  std::vector<std::string> unreadyAndIdle;
  for (const auto& [node, ready] : isReady) {
    if (!ready) (nodes.contains(node) && nodes.at(node) ? unready : unreadyAndIdle).push_back(node);
  }

  const std::string lookAtPods =
      exam.kubectl("describe pods -l app.kubernetes.io/component=agent") + " says why";
  exam.reportAll(Status::Error, "VMs run without an agent on", howToGetAgents(exam), std::move(bare));
  exam.reportAll(Status::Error, "VMs run beside an agent that is not ready on", lookAtPods,
                 std::move(unready));
  exam.reportAll(Status::Warning, "VMs may be placed, but no agent runs, on", howToGetAgents(exam),
                 std::move(bareAndIdle));
  exam.reportAll(Status::Warning, "the agent is not ready on", lookAtPods, std::move(unreadyAndIdle));
  exam.reportAll(Status::Warning, fmt::format("the agent's image is not yet {} on", (*seen.agent)->image),
                 "wait for " + exam.kubectl("rollout status daemonset/vmfit-agent"), std::move(outdated));
  if (isReady.empty() && exam.verdicts.empty())
    exam.report(Status::Error, "no agent runs on any node", howToGetAgents(exam));
  if (exam.has(seen.fleet) && exam.has(seen.nodes))
    exam.pass(fmt::format("{} ready; every node for VMs has one", isReady.size()));
}

void checkGates(Examination& exam) {
  if (!exam.has(exam.seen.gatedPods)) return;
  std::map<std::string, std::vector<std::string>> blocked;
  std::vector<std::string> waiting;
  for (const auto& [name, pod] : *exam.seen.gatedPods) {
    if (!pod.obstacle.empty()) blocked[pod.obstacle].push_back(name);
    if (pod.since && exam.seen.now - *pod.since > kLongestGate) waiting.push_back(name);
  }
  for (auto& [obstacle, pods] : blocked) {
    exam.reportAll(
        Status::Error,
        fmt::format("VMs cannot start or migrate, because their pod's vmfit-gate is in {}:", obstacle),
        obstacle.find("Image") != std::string::npos
            ? "set agent.gateImage to an image that every node can pull without a secret"
            : "`kubectl describe` of such a pod says why",
        std::move(pods));
  }
  exam.reportAll(Status::Warning,
                 fmt::format("pods have waited at the start gate for over {}:", roughly(kLongestGate)),
                 "see the agent of their node. After agent.gateSeconds they start without their lock limit",
                 std::move(waiting));
  if (exam.has(exam.seen.fleet)) exam.pass("none is stuck");
}

void checkMissingOverhead(Examination& exam) {
  if (!exam.has(exam.seen.missingOverhead)) return;
  std::vector<std::string> vms;
  Bytes total;
  for (const auto& [vmi, bytes] : *exam.seen.missingOverhead) {
    vms.push_back(vmi.qualifiedName());
    total += bytes;
  }
  exam.reportAll(
      Status::Warning,
      fmt::format("VMs run without {} of overhead in all, as after a start while the webhook was away:",
                  total),
      sizing::missingOverheadFix(exam.vmfit), std::move(vms));
  exam.pass("every running VM has its overhead");
}

void checkHolds(Examination& exam) {
  if (!exam.has(exam.seen.fleet)) return;
  const seconds limit = longestResize(exam.seen.controller);
  Holds own;
  Holds overdue;
  std::vector<std::string> foreign;
  for (const auto& [name, vm] : exam.seen.fleet->held) {
    const std::optional<seconds> age =
        vm.since ? std::optional(std::max(exam.seen.now - *vm.since, seconds())) : std::nullopt;
    if (vm.ours) own.add(name, age);
    // A resize pauses for as long as a migration takes.
    if (vm.ours && age > limit && !vm.migrating) overdue.add(name, age);
    if (!vm.ours && exam.vmfit.inPlace.guest) foreign.push_back(name);
  }
  if (!own.names.empty()) checkOwnHolds(exam, own, overdue);
  exam.reportAll(
      Status::Warning, "somebody else holds VMs, which neither vmfit nor KubeVirt will resize:",
      fmt::format("unless that is meant, remove the annotation {} from those VMIs", api::kHoldAnnotation),
      std::move(foreign));
  exam.pass(own.names.empty() ? "none" : own.describe() + ", while being resized");
}

}  // namespace vmfit::doctor
