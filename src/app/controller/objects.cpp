#include "app/controller/objects.h"

#include <algorithm>

#include "app/controller/external_quotas.h"
#include "core/sizing/kubevirt/compute.h"

namespace vmfit::controller {
namespace {

using kube::Reply;
using manifest::JsonWriter;

constexpr kube::Resource kControllerRevisions{"apps/v1", "ControllerRevision", "controllerrevisions"};

template <typename T>
Reply<std::optional<T>> parsedIfThere(const Reply<manifest::Document>& reply,
                                      T (*reader)(const model::Field&)) {
  if (!reply && reply.error().isNotFound()) return std::nullopt;
  return parsed(reply, reader);
}

std::optional<Bytes> readRevisionGuest(const model::Field& revision) {
  const auto guest = revision["data"]["spec"]["memory"]["guest"].quantity();
  return guest ? std::optional(guest->bytes()) : std::nullopt;
}

Reply<std::optional<model::Machine>> machineOf(kube::Client& client, const model::Instance& vmi,
                                               const std::stop_token& stop) {
  if (vmi.machineUid.empty()) return std::nullopt;
  const auto reply = client.get({kube::kVirtualMachines, vmi.ns, vmi.name}, stop);
  auto machine = parsedIfThere(reply, model::readMachine);
  // A slip in the VM's template must not keep its VMI held.
  if (reply && !machine) return std::nullopt;
  if (!machine || !*machine) return machine;
  if ((*machine)->uid != vmi.machineUid) return std::nullopt;
  if (const std::string& revision = (*machine)->instancetypeRevision;
      (*machine)->vm.instancetype && !revision.empty()) {
    const auto guest =
        parsedIfThere(client.get({kControllerRevisions, vmi.ns, revision}, stop), readRevisionGuest);
    if (!guest) return tl::unexpected(guest.error());
    (*machine)->guest = guest->value_or(std::nullopt);
  }
  return machine;
}

const model::Launcher* podAt(const plan::Observed& observed, std::string_view name,
                             std::string_view version) {
  const auto pod = std::ranges::find(observed.pods, name, &model::Launcher::name);
  return pod != observed.pods.end() && pod->version == version ? &*pod : nullptr;
}

plan::PodChange changeOf(const plan::Observed& observed, const model::Launcher& pod,
                         std::string_view container, const model::Resources& resources) {
  const model::Instance& vmi = observed.vmi;
  const bool underway = observed.record && !observed.record->resize.isOver();
  const model::VmSize to =
      underway ? observed.record->resize.to : model::VmSize{vmi.guestRequested, vmi.socketsPlugged};
  plan::PodChange change{plan::launcherSize(pod.spec, vmi, vmi.guestRequested, vmi.socketsPlugged),
                         plan::launcherSize(pod.spec, vmi, to.guest, to.sockets)};
  if (model::Container* resized = change.after.spec.find(container)) {
    model::Resources merged = resources;
    merged.requests.fillFrom(resized->resources.requests);
    merged.limits.fillFrom(resized->resources.limits);
    resized->resources = std::move(merged);
  }
  return change;
}

class Writer {
 public:
  Writer(kube::Client& client, plan::Observed& observed, const std::stop_token& stop)
      : client_(client), observed_(observed), stop_(stop) {}

  Reply<void> operator()(const plan::Wait& /*unused*/) const { return {}; }

  Reply<void> operator()(const plan::WriteRecord& step) const {
    const model::Record& record = step.record;
    const std::string json = toJson(record);
    const auto reply = record.version.empty()
                           ? client_.create(kube::kInstanceRecords, record.ns, json, kube::DryRun::No, stop_)
                           : client_.update({kube::kInstanceRecords, record.ns, record.name}, json, stop_);
    return parsed(reply, model::readRecord).map([&](model::Record written) {
      observed_.record = std::move(written);
    });
  }

  Reply<void> operator()(const plan::ResizePod& step) const {
    return resizeContainer(client_, observed_, step.name, model::kComputeContainer, step.compute,
                           observed_.podRefusal, stop_);
  }

  Reply<void> operator()(const plan::WriteLedger& step) const {
    return annotate({}, [&](JsonWriter& json) {
      const model::Labels& present = observed_.vmi.spec.annotations;
      for (const auto& [key, value] : step.annotations.entries) {
        const std::string* old = present.find(key);
        if (!old || *old != value) json.member(key, value);
      }
      for (const auto& [key, value] : present.entries) {
        if (!step.annotations.contains(key)) json.key(key).null();
      }
    });
  }

  Reply<void> operator()(const plan::Commit& step) const {
    return annotate(toJson(step), [](JsonWriter& /*unused*/) {});
  }

  Reply<void> operator()(const plan::ReleaseHold& /*unused*/) const {
    return annotate({}, [](JsonWriter& json) { json.key(model::kHoldAnnotation).null(); });
  }

 private:
  /// Always sets or clears the commit, lest one that somebody left there be taken for the controller's.
  template <typename Members>
  Reply<void> annotate(const std::optional<std::string>& commit, const Members& members) const {
    model::Instance& vmi = observed_.vmi;
    std::string text;
    JsonWriter json(text);
    json.beginObject().key("metadata").beginObject().member("resourceVersion", vmi.version);
    members(json.key("annotations").beginObject().member(plan::kCommitAnnotation, commit));
    json.endObject().endObject().endObject();
    const auto reply = client_.patch({kube::kVirtualMachineInstances, vmi.ns, vmi.name},
                                     kube::PatchType::Merge, text, kube::DryRun::No, stop_);
    return parsed(reply, model::readInstance).map([&](model::Instance written) { vmi = std::move(written); });
  }

  kube::Client& client_;
  plan::Observed& observed_;
  const std::stop_token& stop_;
};

}  // namespace

Reply<std::optional<plan::Observed>> observe(kube::Client& client, const Key& key,
                                             const Fleet::Versions& watched, const plan::Observed* kept,
                                             const std::stop_token& stop) {
  auto vmi = kept && kept->vmi.version == watched.instance
                 ? kept->vmi
                 : parsedIfThere(client.get({kube::kVirtualMachineInstances, key.ns, key.name}, stop),
                                 model::readInstance);
  if (!vmi) return tl::unexpected(vmi.error());
  if (!*vmi) return std::nullopt;
  plan::Observed observed{.vmi = std::move(**vmi)};

  auto record =
      kept && (kept->record ? kept->record->version : "") == watched.record
          ? kept->record
          : parsedIfThere(client.get({kube::kInstanceRecords, key.ns, key.name}, stop), model::readRecord);
  if (!record) return tl::unexpected(record.error());
  observed.record = std::move(*record);
  for (const auto& [name, version] : watched.pods) {
    const model::Launcher* same = kept ? podAt(*kept, name, version) : nullptr;
    auto pod =
        same ? *same : parsedIfThere(client.get({kube::kPods, key.ns, name}, stop), model::readLauncher);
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

Reply<void> resizeContainer(kube::Client& client, plan::Observed& observed, std::string_view podName,
                            std::string_view container, const model::Resources& resources,
                            std::optional<std::string>& refusal, const std::stop_token& stop) {
  model::Launcher& pod = *std::ranges::find(observed.pods, podName, &model::Launcher::name);
  const auto permit =
      askExternalQuotas(client, observed.vmi, changeOf(observed, pod, container, resources), stop);
  if (!permit) return tl::unexpected(permit.error());
  if (permit->refusal) {
    refusal = permit->refusal;
    return {};
  }
  const model::Container* found = pod.spec.find(container);
  const bool isInit = found && found->role != model::Container::Role::App;
  std::string text;
  JsonWriter json(text);
  json.beginObject().key("metadata").beginObject().member("resourceVersion", pod.version).endObject();
  json.key("spec").beginObject().key(isInit ? "initContainers" : "containers").beginArray().beginObject();
  writeResources(json.member("name", container).key("resources"), resources);
  json.endObject().endArray().endObject().endObject();
  const auto reply = client.patch({kube::kPods, observed.vmi.ns, pod.name, "resize"},
                                  kube::PatchType::StrategicMerge, text, kube::DryRun::No, stop);
  if (auto why = reply ? std::nullopt : resizeRefusalIn(reply.error())) {
    refusal = std::move(why);
    return {};
  }
  return parsed(reply, model::readLauncher).map([&](model::Launcher written) { pod = std::move(written); });
}

Reply<void> write(kube::Client& client, plan::Observed& observed, const plan::ResizeStep& step,
                  const std::stop_token& stop) {
  return std::visit(Writer(client, observed, stop), step);
}

}  // namespace vmfit::controller
