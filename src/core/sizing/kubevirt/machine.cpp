#include "core/sizing/kubevirt/machine.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::sizing {
namespace {

using api::MachineSpec;
using Binding = api::PodNetwork::Binding;

void addFeature(MachineSpec& machine, const api::CpuFeature& feature) {
  if (std::ranges::count(machine.cpuFeatures, feature.name, &api::CpuFeature::name) == 0)
    machine.cpuFeatures.push_back(feature);
}

void addHypervDependencies(MachineSpec& machine) {
  for (const auto& [feature, needed] : {std::pair("synictimer", "synic"),
                                        {"synic", "vpindex"},
                                        {"ipi", "vpindex"},
                                        {"tlbflush", "vpindex"}}) {
    if (machine.enables(feature)) machine.hyperv->try_emplace(needed, true);
  }
  if (!machine.enables("evmcs")) return;
  std::erase_if(machine.cpuFeatures, [](const api::CpuFeature& each) { return each.name == "vmx"; });
  machine.cpuFeatures.push_back({"vmx", "require"});
}

std::string defaultMachineType(std::string_view architecture, const api::KubeVirtConfig& kubevirt) {
  if (const std::string* configured = kubevirt.machineTypes.find(architecture)) return *configured;
  if (architecture == "arm64") return "virt";
  return architecture == "s390x" ? "s390-ccw-virtio" : "q35";
}

std::string defaultCpuModel(std::string_view architecture, const api::KubeVirtConfig& kubevirt) {
  if (architecture == "arm64") return "host-passthrough";
  return kubevirt.cpuModel.empty() ? "host-model" : kubevirt.cpuModel;
}

}  // namespace

void applyPreferredMachine(api::VmiSpec& vmi, const api::Preference& preference) {
  MachineSpec& machine = vmi.machine;
  const MachineSpec& preferred = preference.machine;
  if (machine.type.empty()) machine.type = preferred.type;
  for (const api::CpuFeature& feature : preferred.cpuFeatures) addFeature(machine, feature);
  if (preferred.hyperv) {
    if (!machine.hyperv) machine.hyperv.emplace();
    machine.hyperv->insert(preferred.hyperv->begin(), preferred.hyperv->end());
  }
  vmi.defaultModelIsVirtio = preference.prefersVirtio;
  machine.persistentState |= preferred.persistentState;
  if (preference.masquerade && vmi.podNetwork.binding == Binding::Unspecified)
    vmi.podNetwork.binding = Binding::Masquerade;
}

void applyMachineDefaults(api::VmiSpec& vmi, const Environment& env) {
  const api::KubeVirtConfig& kubevirt = *env.kubevirt;
  MachineSpec& machine = vmi.machine;
  if (machine.type.empty()) machine.type = defaultMachineType(vmi.architecture, kubevirt);
  if (machine.cpuModel.empty()) machine.cpuModel = defaultCpuModel(vmi.architecture, kubevirt);
  if (machine.hyperv) addHypervDependencies(machine);
  if (!vmi.evictionStrategy) vmi.evictionStrategy = kubevirt.evictionStrategy;
  if (vmi.podNetwork.binding != Binding::Unlisted) return;
  if (!vmi.podInterface.value_or(true)) {
    vmi.podNetwork.binding = Binding::None;
  } else if (kubevirt.masqueradesByDefault) {
    vmi.podNetwork.binding = Binding::Masquerade;
  }
}

std::int64_t tscFrequencyOf(const api::VmiSpec& vmi, const api::MachineStatus& status,
                            const Environment& env) {
  const bool invariant = std::ranges::any_of(vmi.machine.cpuFeatures, [](const api::CpuFeature& each) {
    return each.name == "invtsc" && isAnyOf(each.policy, {"require", "force"});
  });
  if (vmi.architecture != "amd64" || !(invariant || vmi.machine.enables("reenlightenment"))) return 0;
  if (status.tscFrequency > 0) return status.tscFrequency;
  if (env.kubevirt->minimumTscFrequency > 0) return env.kubevirt->minimumTscFrequency;
  std::int64_t lowest = 0;
  for (const api::Node& node : env.context->nodes()) {
    const bool isLower = node.tscFrequency > 0 && (lowest == 0 || node.tscFrequency < lowest);
    if (isLower && (node.takesVms || env.context->runsVmi(node.meta.ref.name))) lowest = node.tscFrequency;
  }
  return lowest;
}

}  // namespace vmfit::sizing
