#include "io/daemon/missing_overhead.h"

#include "core/api/running.h"

namespace vmfit::daemon {
namespace {

std::optional<api::LauncherPod> readLauncherPod(const manifest::Value& object) {
  auto read = api::readObject(object, {.apiVersion = "v1", .kind = "Pod", .accepted = true});
  auto* context = read && *read ? std::get_if<api::ContextObject>(&**read) : nullptr;
  auto* pod = context ? std::get_if<api::LauncherPod>(&context->value) : nullptr;
  return pod ? std::optional(std::move(*pod)) : std::nullopt;
}

}  // namespace

kube::Reply<MissingOverhead> findMissingOverhead(kube::Client& client, const DueOverheadOf& dueOf,
                                                 const std::stop_token& stop) {
  const auto vmiNamed = [](const std::string& ns, const std::string& name) {
    return api::ObjectRef{std::string(kube::kVirtualMachineInstances.kind), ns, name};
  };
  std::map<api::ObjectRef, sizing::DueOverhead> due;
  const auto takeVmi = [&](const manifest::Value& object) {
    const auto vmi = api::readWith(api::readInstance, object);
    if (!vmi || !vmi->running || vmi->pending()) return;
    if (const auto its = checked([&] { return dueOf(vmi->spec, vmi->ns); }).value_or(std::nullopt))
      due.emplace(vmiNamed(vmi->ns, vmi->name), *its);
  };
  MissingOverhead missing;
  const auto takeLauncher = [&](const manifest::Value& object) {
    const auto pod = readLauncherPod(object);
    const auto vmi = pod ? due.find(vmiNamed(pod->meta.ref.ns, pod->vmi)) : due.end();
    if (vmi == due.end()) return;
    const Bytes lacks = checked([&] { return sizing::missingOverhead(*pod, vmi->second); }).value_or(Bytes());
    if (!lacks.isZero()) missing[vmi->first] = lacks;
  };

  auto listed = client.list({kube::kVirtualMachineInstances}, takeVmi, stop, {.cached = true});
  if (listed && !due.empty()) {
    listed =
        client.list({kube::kPods, "", "kubevirt.io=virt-launcher"}, takeLauncher, stop, {.cached = true});
  }
  if (!listed && !listed.error().isNotFound()) return tl::unexpected(listed.error());
  return missing;
}

}  // namespace vmfit::daemon
