#include "core/sizing/kubevirt/migratability.h"

#include <algorithm>

#include "core/sizing/distribution.h"
#include "core/sizing/kubevirt/claims.h"
#include "core/sizing/kubevirt/machine.h"
#include "core/sizing/kubevirt/node_labels.h"

// Mirrors the behaviour of KubeVirt's pkg/virt-handler and pkg/network/vmispec, 1.4 to 1.9.
namespace vmfit::sizing {
namespace {

using api::VmiSpec;
using Found = std::optional<MigrationObstacle>;

Found networkObstacle(const VmiSpec& vmi, const Environment& env) {
  using enum api::PodNetwork::Binding;
  constexpr const char* kMasquerade = "give its interface on the pod network `masquerade: {}`";
  const auto& [binding, plugin, line] = vmi.podNetwork;
  if (binding == None || binding == Masquerade || binding == Passt) return std::nullopt;
  if (binding == Plugin) {
    const auto known = env.kubevirt->bindingPlugins.find(plugin);
    if (!env.knowsKubeVirt() || (known != env.kubevirt->bindingPlugins.end() && known->second.migrates))
      return std::nullopt;
    return {{fmt::format("its binding plugin {} is not registered with `migration`", plugin),
             fmt::format("add `migration: {{}}` to {}, if the plugin supports it",
                         placeOfSetting("spec.configuration.network.binding." + plugin, env)),
             line}};
  }
  if (binding == Unspecified || binding == Other)
    return {{"its interface on the pod network does not use masquerade", kMasquerade, line}};
  if (vmi.annotations.contains("kubevirt.io/allow-pod-bridge-network-live-migration")) return std::nullopt;
  if (binding == Bridge) return {{"it bridges the pod network", kMasquerade, line}};
  return {{"it lists no interface, and so gets a bridge to the pod network",
           "list the pod network, and an interface with `masquerade: {}`", line}};
}

bool isMigratableGpu(const api::Passthrough& gpu, const Environment& env) {
  const auto& permitted = env.kubevirt->permittedDevices;
  return env.traits().migratesVgpus && env.isOn({"VGPULiveMigration"}) && permitted &&
         std::ranges::count(permitted->mediated, gpu.resource) > 0;
}

/// Only nodes that virt-handler has labelled show that there is none.
bool lacksTscFrequency(const api::Vm& vm, const VmiSpec& vmi, const Environment& env) {
  return vmi.machine.enables("reenlightenment") && tscFrequencyOf(vmi, vm.status, env) == 0 &&
         std::ranges::any_of(env.context->nodes(), [](const api::Node& node) {
           return node.labels.hasKeyWithPrefix(kHostFeatureLabel);
         });
}

Found machineObstacle(const api::Vm& vm, const VmiSpec& vmi, const Environment& env) {
  const int line = vmi.lines.passthrough;
  if (passthroughForbidsMigration(vmi, env))
    return {{vmi.count(api::Passthrough::Kind::HostDevice) > 0 ? "it has a host device" : "it has a GPU", "",
             line}};
  if (vmi.encryption != api::Encryption::None) return {{"it is encrypted"}};
  if (!env.traits().migratesVirtiofs && std::ranges::any_of(vmi.volumes, &api::Volume::virtiofs))
    return {{"it shares a volume by virtiofs", "attach that volume as a disk, or upgrade KubeVirt"}};
  const auto reserved = std::ranges::find(vmi.disks.claims, true, &api::DiskSpec::Claim::reserved);
  if (reserved != vmi.disks.claims.end() && !env.traits().migratesScsiReservations)
    return {{"it has a LUN with a SCSI reservation", "", reserved->line}};
  if (lacksTscFrequency(vm, vmi, env))
    return {
        {"it uses Hyper-V's reenlightenment, and no node has a TSC frequency", "switch that feature off"}};
  if (vmi.machine.hypervPassthrough)
    return {{"it passes Hyper-V features through", "list the features under domain.features.hyperv instead"}};
  return std::nullopt;
}

Found diskObstacle(const api::Vm& vm, std::string_view ns, const Environment& env) {
  const api::DiskSpec& disks = vm.spec.disks;
  for (const api::DiskSpec::Claim& claim : disks.claims) {
    const auto access = accessModeOf(claim.name, vm, ns, *env.context);
    if (!access || *access == api::AccessMode::ReadWriteMany) continue;
    return {{fmt::format("its claim {} is {}", claim.name, nameOf(*access)),
             fmt::format("put {} on ReadWriteMany storage", claim.name), claim.line}};
  }
  if (disks.unsharedHostDisk.empty()) return std::nullopt;
  return {{fmt::format("its hostDisk {} is not shared", disks.unsharedHostDisk),
           "move that disk to a ReadWriteMany claim", disks.hostDiskLine}};
}

}  // namespace

bool passthroughForbidsMigration(const VmiSpec& vmi, const Environment& env) {
  return vmi.count(api::Passthrough::Kind::HostDevice) > 0 || vmi.passthrough.size() > 1 ||
         (!vmi.passthrough.empty() && !isMigratableGpu(vmi.passthrough.front(), env));
}

Found migrationObstacleOf(const api::Vm& vm, const VmiSpec& vmi, std::string_view ns,
                          const Environment& env) {
  const api::MachineStatus& status = vm.status;
  if (status.liveMigratable.value_or(false)) return std::nullopt;
  Found found = networkObstacle(vmi, env);
  if (!found) found = machineObstacle(vm, vmi, env);
  if (!found) found = diskObstacle(vm, ns, env);
  if (found || !status.liveMigratable) return found;
  return {{fmt::format("its condition LiveMigratable is false{}{}",
                       status.whyNotMigratable.empty() ? "" : ": ", status.whyNotMigratable)}};
}

std::vector<std::string> migrationAssumptions(const api::Vm& vm, std::string_view ns,
                                              const Environment& env) {
  std::vector<std::string> assumptions;
  if (vm.status.liveMigratable) return assumptions;
  const auto isUnknown = [&](const auto& claim) { return !accessModeOf(claim.name, vm, ns, *env.context); };
  if (std::ranges::any_of(vm.spec.disks.claims, isUnknown))
    assumptions.emplace_back("claims whose access mode is not given are ReadWriteMany, as a migration needs");
  if (vm.spec.podNetwork.binding == api::PodNetwork::Binding::Plugin && !env.knowsKubeVirt())
    assumptions.emplace_back("binding plugins support migration; the KubeVirt object would tell");
  return assumptions;
}

}  // namespace vmfit::sizing
