#include "app/agent/pods/vm_pod_index.h"

#include <algorithm>

#include "core/api/owner.h"
#include "core/api/phase.h"
#include "core/api/rescue.h"
#include "core/sizing/gate.h"
#include "core/sizing/kata/guest.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "core/sizing/kubevirt/compute.h"
#include "core/sizing/kubevirt/vm_sizing.h"
#include "io/kube/client.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;
using api::Field;

constexpr std::chrono::milliseconds kShortestLookupPause = 100ms;
constexpr std::chrono::milliseconds kLongestLookupPause = 10s;

Result<std::optional<api::Object>> readModel(const manifest::Value& object) {
  return api::readObject(object,
                         {.apiVersion = object.stringAt("apiVersion"), .kind = object.stringAt("kind")});
}

/// Only the kubelet writes these.
void readContainers(const Field& status, VmPod& vmPod) {
  for (const Field container : status["containerStatuses"].items()) {
    if (!container["state"]["running"].isSet()) continue;
    const std::string_view name = container["name"].text();
    if (name == api::kComputeContainer) vmPod.computeId = container["containerID"].text();
    if (name == sizing::kGateContainer && !container["ready"].isTrue()) {
      vmPod.closedGateId = container["containerID"].text();
    }
    if (name != sizing::kGateContainer)
      vmPod.containers.push_back({std::string(name), container["containerID"].string()});
  }
  for (const Field sidecar : status["initContainerStatuses"].items()) {
    if (sidecar["state"]["running"].isSet())
      vmPod.containers.push_back({sidecar["name"].string(), sidecar["containerID"].string()});
  }
}

std::optional<Bytes> requestOf(const api::PodSpec& pod) {
  const auto request =
      checked([&] { return sizing::podTotals(pod).requests.getOrZero(api::kMemory).bytes(); });
  return request ? std::optional(*request) : std::nullopt;
}

/// What libvirt demands hardly depends on KubeVirt's release, so one that is unknown must not stop a VM.
Result<sizing::Environment> environmentOf(const api::Context& context) {
  Result<sizing::Environment> env = sizing::makeEnvironment(context);
  return env ? env : sizing::makeEnvironment(context, {.release = "main"});
}

}  // namespace

api::ObjectRef referenceTo(const manifest::Value& object) {
  return {std::string(object.stringAt("kind")), std::string(kube::metadataOf(object, "namespace")),
          std::string(kube::metadataOf(object, "name"))};
}

Result<void> VmPodIndex::put(const manifest::Value& object) {
  const std::string_view kind = object.stringAt("kind");
  if (kind == kube::kPods.kind) return putPod(object);
  if (kind == kube::kVirtualMachineInstances.kind) return putVmi(object, false);

  Result<std::optional<api::Object>> read = readModel(object);
  if (!read) {
    // As the webhook does, and as this agent would after a restart.
    erase(referenceTo(object));
    return fail(read.error());
  }
  if (auto* known = *read ? std::get_if<api::ContextObject>(&**read) : nullptr) {
    outdate(known->meta().ref);
    context_.add(std::move(*known));
  }
  return {};
}

Result<void> VmPodIndex::offer(const manifest::Value& vmi) { return putVmi(vmi, true); }

void VmPodIndex::erase(const api::ObjectRef& ref) {
  // A VMI leaves the watch when it has migrated, while its pod here may live a little longer.
  if (ref.kind == kube::kVirtualMachineInstances.kind) return;
  if (ref.kind == kube::kPods.kind) {
    entries_.erase(ref);
  } else {
    context_.remove(ref);
    outdate(ref);
  }
}

void VmPodIndex::outdate(const api::ObjectRef& changed) {
  for (auto& [ref, entry] : entries_) {
    entry.outdated |= changed.kind != kube::kNamespaces.kind || changed.name == ref.ns;
  }
}

VmPodIndex::Entry VmPodIndex::readPod(const Field& pod) {
  const Field metadata = pod["metadata"];
  Entry entry{.pod = {.ns = metadata["namespace"].string(),
                      .pod = metadata["name"].string(),
                      .podUid = metadata["uid"].string()}};
  if (api::hasEnded(pod)) return entry;

  if (const std::optional<Field> vmi = api::controllingVmiOf(pod)) {
    entry.pod.vm = (*vmi)["name"].text();
    entry.vmiUid = (*vmi)["uid"].text();
  }
  if (entry.vmiUid.empty() && !pod["spec"]["runtimeClassName"].present()) return entry;

  api::PodSpec spec = api::readPodSpec(pod["spec"]);
  entry.pod.request = requestOf(spec);
  if (entry.vmiUid.empty()) {
    entry.kata = api::PodTemplate{std::move(spec), api::readAnnotations(metadata["annotations"])};
  } else {
    readContainers(pod["status"], entry.pod);
  }
  return entry;
}

Result<void> VmPodIndex::putPod(const manifest::Value& object) {
  const api::ObjectRef ref = referenceTo(object);
  Result<Entry> read = api::readWith(readPod, object);
  if (!read) return fail("Pod {}: {}", ref.qualifiedName(), read.error().message);
  if (read->vmiUid.empty() && !read->kata) {
    entries_.erase(ref);
    return {};
  }

  Entry& entry = entries_[ref];
  if (entry.pod.podUid == read->pod.podUid && entry.vmiUid == read->vmiUid) {
    read->vmi = std::move(entry.vmi);
    read->vmPod = std::move(entry.vmPod);
    // A container that has started is a reason to ask again at once; an edit by the tenant is not.
    if (entry.pod == read->pod) read->lookup = entry.lookup;
  }
  entry = std::move(*read);
  return {};
}

Result<void> VmPodIndex::putVmi(const manifest::Value& object, bool onlyWhereAwaited) {
  const std::string_view ns = kube::metadataOf(object, "namespace");
  const std::string_view uid = kube::metadataOf(object, "uid");
  for (auto& [ref, entry] : entries_) {
    if (entry.kata || entry.vmiUid != uid || ref.ns != ns || (onlyWhereAwaited && entry.vmi)) continue;

    const Result<std::optional<Instance>> read = api::readWith(
        [&, &pod = entry.pod](const Field& vmi) -> std::optional<Instance> {
          if (vmi["metadata"]["name"].text() != pod.vm) return std::nullopt;
          if (vmi["status"]["activePods"][pod.podUid].text() != node_) return std::nullopt;
          const auto requested = vmi["status"]["memory"]["guestRequested"].quantity();
          return Instance{std::get<api::Vm>(api::readVirtualMachineInstance(vmi).body),
                          requested ? std::optional(requested->bytes()) : std::nullopt};
        },
        object);
    if (!read) return fail("VirtualMachineInstance {}/{}: {}", ns, entry.pod.vm, read.error().message);
    entry.vmi = *read;
    if (entry.vmi) entry.vmi->vm.admitted = true;  // or it would have no pod
    entry.outdated = true;
  }
  return {};
}

std::vector<api::ObjectRef> VmPodIndex::dueLookups(std::chrono::steady_clock::time_point now) {
  std::vector<api::ObjectRef> due;
  for (auto& [ref, entry] : entries_) {
    if (!entry.awaitsVmi() || now < entry.lookup.next) continue;
    entry.lookup.pause = std::clamp(2 * entry.lookup.pause, kShortestLookupPause, kLongestLookupPause);
    entry.lookup.next = now + entry.lookup.pause;
    due.push_back({std::string(kube::kVirtualMachineInstances.kind), ref.ns, entry.pod.vm});
  }
  return due;
}

bool VmPodIndex::hasOpenLookups() const {
  return std::ranges::any_of(entries_, [](const auto& each) { return each.second.awaitsVmi(); });
}

bool VmPodIndex::policiesSelectNamespaces() const {
  return std::ranges::any_of(context_.policies(), [](const api::Policy& policy) {
    return !policy.namespaceSelector.requirements.empty();
  });
}

Result<std::optional<VmPod>> VmPodIndex::launcherPod(const Entry& entry) const {
  if (!entry.vmi) return std::nullopt;
  const Result<sizing::Environment> env = environmentOf(context_);
  if (!env) return fail(env.error());
  const Result<sizing::VmSizing> sized = sizing::sizeVm(entry.vmi->vm, entry.pod.ns, *env);
  if (!sized) return fail(sized.error());
  if (sized->refused()) return fail("{}", sized->refusals.front().message);

  VmPod vmPod = entry.pod;
  vmPod.vmiUid = entry.vmiUid;
  vmPod.wantsRescue =
      rescues_ && api::wantsRescue(entry.vmi->vm.spec.labels, context_.namespaceLabels(vmPod.ns));
  // libvirt gives QEMU only what it needs at boot, so there is room for hotplug only if it is made in
  // advance.
  vmPod.lockNeeded = sized->lock.neededAfterHotplug ? sized->lock.neededAfterHotplug : sized->lock.needed;
  // The spec runs ahead of the guest while a hotplug waits for its migration.
  vmPod.guest = {.boot = entry.vmi->vm.guestAtBoot.value_or(sized->guest),
                 .now = entry.vmi->guestRequested.value_or(sized->guest),
                 .most = sized->vmi.memory.maxGuest.value_or(sized->guest).bytes()};
  return vmPod;
}

Result<std::optional<VmPod>> VmPodIndex::kataPod(const Entry& entry) const {
  const api::PodSpec& pod = entry.kata->spec;
  const api::RuntimeClass* runtimeClass = context_.runtimeClass(pod.runtimeClass);
  if (runtimeClass == nullptr || !sizing::isKata(pod.runtimeClass, runtimeClass, {})) return std::nullopt;
  const Result<sizing::KataProfile> profile = sizing::kataProfileOf(pod, runtimeClass, {});
  if (!profile) return fail(profile.error());
  const auto sized = checked([&] { return sizing::sizeGuest(pod, entry.kata->annotations, *profile); });
  if (!sized) return fail(sized.error());
  if (sized->isRemote()) return std::nullopt;

  VmPod vmPod = entry.pod;
  vmPod.guest = {sized->guest, sized->guest, sized->guest};
  return vmPod;
}

VmPodIndex::VmPods VmPodIndex::vmPods(std::vector<Error>& problems) {
  VmPods vmPods;
  for (auto& [ref, entry] : entries_) {
    if (std::exchange(entry.outdated, false)) {
      const Result<std::optional<VmPod>> vmPod = entry.kata ? kataPod(entry) : launcherPod(entry);
      if (!vmPod) problems.push_back({fmt::format("Pod {}: {}", ref.qualifiedName(), vmPod.error().message)});
      if (!vmPod || !*vmPod) {
        entry.vmPod.reset();
      } else if (!entry.vmPod || *entry.vmPod != **vmPod) {
        entry.vmPod = std::make_shared<const VmPod>(**vmPod);
      }
    }
    if (entry.vmPod) vmPods.push_back(entry.vmPod);
  }
  return vmPods;
}

}  // namespace vmfit::agent
