#include "app/controller/objects.h"

#include <algorithm>

#include "app/controller/external_quotas.h"
#include "core/api/patches.h"
#include "io/kube/typed_reads.h"

namespace vmfit::controller {
namespace {

using kube::parsed;
using kube::parsedIfFound;
using kube::Reply;

constexpr kube::Resource kControllerRevisions{"apps/v1", "ControllerRevision", "controllerrevisions"};

Reply<std::optional<api::Machine>> machineOf(kube::Client& client, const api::Instance& vmi,
                                             const std::stop_token& stop) {
  if (vmi.machineUid.empty()) return std::nullopt;
  const auto reply = client.get({kube::kVirtualMachines, vmi.ns, vmi.name}, stop);
  auto machine = parsedIfFound(reply, api::readMachine);
  // A mistake in the VM's template must not keep its VMI held.
  if (reply && !machine) return std::nullopt;
  if (!machine || !*machine) return machine;
  if ((*machine)->uid != vmi.machineUid) return std::nullopt;
  if (const std::string& revision = (*machine)->instancetypeRevision;
      (*machine)->vm.instancetype && !revision.empty()) {
    const auto guest =
        parsedIfFound(client.get({kControllerRevisions, vmi.ns, revision}, stop), api::readRevisionGuest);
    if (!guest) return tl::unexpected(guest.error());
    (*machine)->guest = guest->value_or(std::nullopt);
  }
  return machine;
}

const api::Launcher* podAt(const resize::Observed& observed, std::string_view name,
                           std::string_view version) {
  const auto pod = std::ranges::find(observed.pods, name, &api::Launcher::name);
  return pod != observed.pods.end() && pod->version == version ? &*pod : nullptr;
}

cluster::PodChange changeOf(const resize::Observed& observed, const api::Launcher& pod,
                            std::string_view container, const api::Resources& resources) {
  const api::Instance& vmi = observed.vmi;
  const bool underway = observed.record && !observed.record->resize.isOver();
  const api::VmSize to =
      underway ? observed.record->resize.to : api::VmSize{vmi.guestRequested, vmi.socketsPlugged};
  cluster::PodChange change{cluster::launcherSize(pod.spec, vmi, vmi.guestRequested, vmi.socketsPlugged),
                            cluster::launcherSize(pod.spec, vmi, to.guest, to.sockets)};
  if (api::Container* resized = change.after.spec.find(container)) {
    api::Resources merged = resources;
    merged.requests.fillFrom(resized->resources.requests);
    merged.limits.fillFrom(resized->resources.limits);
    resized->resources = std::move(merged);
  }
  return change;
}

class Writer {
 public:
  Writer(kube::Client& client, resize::Observed& observed, const std::stop_token& stop)
      : client_(client), observed_(observed), stop_(stop) {}

  Reply<void> operator()(const resize::Wait& /*unused*/) const { return {}; }

  Reply<void> operator()(const resize::WriteRecord& step) const {
    const api::Record& record = step.record;
    const std::string json = toJson(record);
    const auto reply = record.version.empty()
                           ? client_.create(kube::kInstanceRecords, record.ns, json, kube::DryRun::No, stop_)
                           : client_.update({kube::kInstanceRecords, record.ns, record.name}, json, stop_);
    return parsed(reply, api::readRecord).map([&](api::Record written) {
      observed_.record = std::move(written);
    });
  }

  Reply<void> operator()(const resize::ResizePod& step) const {
    return resizeContainer(client_, observed_, step.name, api::kComputeContainer, step.compute,
                           observed_.podRefusal, stop_);
  }

  Reply<void> operator()(const resize::WriteLedger& step) const {
    const api::Labels& present = observed_.vmi.spec.annotations;
    api::StringEdits edits;
    for (const auto& [key, value] : step.annotations.entries) {
      const std::string* old = present.find(key);
      if (!old || *old != value) edits[key] = value;
    }
    for (const auto& [key, value] : present.entries) {
      if (!step.annotations.contains(key)) edits[key] = std::nullopt;
    }
    return annotate(std::move(edits));
  }

  Reply<void> operator()(const resize::Commit& step) const {
    return annotate({{std::string(resize::kCommitAnnotation), toJson(step)}});
  }

  Reply<void> operator()(const resize::ReleaseHold& /*unused*/) const {
    return annotate({{std::string(api::kHoldAnnotation), std::nullopt}});
  }

 private:
  /// Always sets or clears the commit, lest one that somebody left there be taken for the controller's.
  Reply<void> annotate(api::StringEdits edits) const {
    api::Instance& vmi = observed_.vmi;
    edits.try_emplace(std::string(resize::kCommitAnnotation));
    const auto reply =
        client_.patch({kube::kVirtualMachineInstances, vmi.ns, vmi.name}, kube::PatchType::Merge,
                      api::annotationsPatch(vmi.version, edits), kube::DryRun::No, stop_);
    return parsed(reply, api::readInstance).map([&](api::Instance written) { vmi = std::move(written); });
  }

  kube::Client& client_;
  resize::Observed& observed_;
  const std::stop_token& stop_;
};

}  // namespace

Reply<std::optional<resize::Observed>> observe(kube::Client& client, const Key& key,
                                               const VmIndex::Versions& watched, const resize::Observed* kept,
                                               const std::stop_token& stop) {
  auto vmi = kept && kept->vmi.version == watched.instance
                 ? kept->vmi
                 : parsedIfFound(client.get({kube::kVirtualMachineInstances, key.ns, key.name}, stop),
                                 api::readInstance);
  if (!vmi) return tl::unexpected(vmi.error());
  if (!*vmi) return std::nullopt;
  resize::Observed observed{.vmi = std::move(**vmi)};

  auto record =
      kept && (kept->record ? kept->record->version : "") == watched.record
          ? kept->record
          : parsedIfFound(client.get({kube::kInstanceRecords, key.ns, key.name}, stop), api::readRecord);
  if (!record) return tl::unexpected(record.error());
  observed.record = std::move(*record);
  for (const auto& [name, version] : watched.pods) {
    const api::Launcher* same = kept ? podAt(*kept, name, version) : nullptr;
    auto pod = same ? *same : parsedIfFound(client.get({kube::kPods, key.ns, name}, stop), api::readLauncher);
    if (!pod) return tl::unexpected(pod.error());
    if (*pod && !(*pod)->ended && (*pod)->instanceUid == observed.vmi.uid)
      observed.pods.push_back(std::move(**pod));
  }
  // The watch of VMs may lag behind that of VMIs, and an old VM beside a grown VMI would ask for a shrink.
  const bool sameMachine = kept && kept->machine && kept->machine->version == watched.machine &&
                           kept->machine->uid == observed.vmi.machineUid &&
                           kept->vmi.guest() == observed.vmi.guest() &&
                           kept->vmi.spec.cpu.sockets == observed.vmi.spec.cpu.sockets;
  auto machine = sameMachine ? kept->machine : machineOf(client, observed.vmi, stop);
  if (!machine) return tl::unexpected(machine.error());
  observed.machine = std::move(*machine);
  return observed;
}

std::optional<std::string> resizeRefusalIn(const kube::ApiError& error) {
  const auto says = [&](std::string_view words) { return error.message.find(words) != std::string::npos; };
  // A missing pod is told from a missing subresource by the name in the message.
  if (error.isNotFound() && !says("pods \"")) return "this cluster cannot resize pods";
  // A quota forbids everything until its use has been counted, and an admission plugin until its cache is
  // full.
  if (error.isForbidden() && !says("status unknown for quota") && !says("not yet ready"))
    return error.message;
  if (error.code == 400 || error.code == 405 || error.code == 422) return error.message;
  return std::nullopt;
}

Reply<void> resizeContainer(kube::Client& client, resize::Observed& observed, std::string_view podName,
                            std::string_view container, const api::Resources& resources,
                            std::optional<std::string>& refusal, const std::stop_token& stop) {
  api::Launcher& pod = *std::ranges::find(observed.pods, podName, &api::Launcher::name);
  const auto permit =
      askExternalQuotas(client, observed.vmi, changeOf(observed, pod, container, resources), stop);
  if (!permit) return tl::unexpected(permit.error());
  if (permit->refusal) {
    refusal = permit->refusal;
    return {};
  }
  const auto reply =
      client.patch({kube::kPods, observed.vmi.ns, pod.name, "resize"}, kube::PatchType::StrategicMerge,
                   containerResourcesPatch(pod, container, resources), kube::DryRun::No, stop);
  if (auto why = reply ? std::nullopt : resizeRefusalIn(reply.error())) {
    refusal = std::move(why);
    return {};
  }
  return parsed(reply, api::readLauncher).map([&](api::Launcher written) { pod = std::move(written); });
}

Reply<void> write(kube::Client& client, resize::Observed& observed, const resize::ResizeStep& step,
                  const std::stop_token& stop) {
  return std::visit(Writer(client, observed, stop), step);
}

}  // namespace vmfit::controller
