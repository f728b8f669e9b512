#include "core/api/machine_spec.h"

#include <algorithm>
#include <set>

#include "core/api/field.h"

namespace vmfit::api {
namespace {

bool isEnabled(const Field& feature) {
  return feature.isSet() && feature["enabled"].boolean().value_or(true);
}

std::vector<CpuFeature> readCpuFeatures(const Field& features) {
  std::vector<CpuFeature> read;
  for (const Field each : features.atMost().items())
    read.push_back({each["name"].string(), each["policy"].string()});
  return read;
}

void readHyperv(const Field& hyperv, MachineSpec& machine) {
  if (!hyperv.isSet()) return;
  auto& features = machine.hyperv.emplace();
  for (const Field each : hyperv.atMost().members()) {
    if (each.present()) features.emplace(each.key(), isEnabled(each));
  }
}

PodNetwork::Binding bindingOf(const Field& interface) {
  using enum PodNetwork::Binding;
  if (interface["masquerade"].isSet()) return Masquerade;
  if (interface["passtBinding"].isSet()) return Passt;
  if (interface["bridge"].isSet()) return Bridge;
  if (interface["binding"].isSet()) return Plugin;
  const auto has = [&](const char* name) { return interface[name].isSet(); };
  return has("sriov") || has("slirp") || has("macvtap") || has("passt") ? Other : Unspecified;
}

}  // namespace

bool MachineSpec::enables(std::string_view enlightenment) const {
  if (!hyperv) return false;
  const auto found = hyperv->find(enlightenment);
  return found != hyperv->end() && found->second;
}

void readLaunchSecurity(const Field& launchSecurity, MachineSpec& machine) {
  machine.sevEs = launchSecurity["sev"]["policy"]["encryptedState"].isTrue();
  machine.sevSnp = launchSecurity["snp"].isSet();
}

MachineSpec readMachineSpec(const Field& spec) {
  const Field domain = spec["domain"];
  MachineSpec read{.type = domain["machine"]["type"].string(),
                   .hostname = spec["hostname"].string(),
                   .cpuModel = domain["cpu"]["model"].string(),
                   .cpuFeatures = readCpuFeatures(domain["cpu"]["features"]),
                   .hypervPassthrough = isEnabled(domain["features"]["hypervPassthrough"]),
                   .persistentState = domain["devices"]["tpm"]["persistent"].isTrue() ||
                                      domain["firmware"]["bootloader"]["efi"]["persistent"].isTrue()};
  readHyperv(domain["features"]["hyperv"], read);
  readLaunchSecurity(domain["launchSecurity"], read);
  return read;
}

MachineSpec readPreferredMachine(const Field& spec) {
  MachineSpec read{.type = spec["machine"]["preferredMachineType"].string(),
                   .cpuFeatures = readCpuFeatures(spec["cpu"]["preferredCPUFeatures"]),
                   .persistentState = spec["devices"]["preferredTPM"]["persistent"].isTrue() ||
                                      spec["firmware"]["preferredEfi"]["persistent"].isTrue()};
  readHyperv(spec["features"]["preferredHyperv"], read);
  readLaunchSecurity(spec["preferredLaunchSecurity"], read);
  return read;
}

PodNetwork readPodNetwork(const Field& spec) {
  const auto networks = spec["networks"].items();
  const auto interfaces = spec["domain"]["devices"]["interfaces"].items();
  if (networks.empty() && interfaces.empty()) return {.line = spec["domain"]["devices"].line()};
  for (const Field network : networks) {
    if (!network["pod"].isSet()) continue;
    for (const Field interface : interfaces) {
      if (interface["name"].text() == network["name"].text())
        return {bindingOf(interface), interface["binding"]["name"].string(), interface.line()};
    }
    break;
  }
  return {PodNetwork::Binding::None};
}

DiskSpec readDiskSpec(const Field& spec) {
  std::set<std::string_view> reserved;
  for (const Field disk : spec["domain"]["devices"]["disks"].items()) {
    if (disk["lun"]["reservation"].isTrue()) reserved.insert(disk["name"].text());
  }
  DiskSpec read;
  for (const Field volume : spec["volumes"].atMost().items()) {
    const bool isDataVolume = volume["dataVolume"].isSet();
    if (const Field claim = volume[isDataVolume ? "dataVolume" : "persistentVolumeClaim"]; claim.isSet()) {
      read.claims.push_back({claim[isDataVolume ? "name" : "claimName"].string(),
                             claim["hotpluggable"].isTrue(), reserved.contains(volume["name"].text()),
                             volume.line()});
    } else if (const auto capacity = volume["emptyDisk"]["capacity"].quantity()) {
      const auto sum = checked([&] { return read.emptyDisks + *capacity; });
      if (!sum) volume["emptyDisk"].reject(sum.error().message);
      read.emptyDisks = sum.value_or(Quantity());
      read.emptyDiskLine = volume.line();
    } else if (volume["hostDisk"].isSet() && !volume["hostDisk"]["shared"].isTrue()) {
      read.unsharedHostDisk = volume["name"].text();
      read.hostDiskLine = volume.line();
    }
  }
  return read;
}

MachineStatus readMachineStatus(const Field& object) {
  const Field status = object["status"];
  MachineStatus read{.uid = object["metadata"]["uid"].string(),
                     .machineType = status["machine"]["type"].string(),
                     .tscFrequency = status["topologyHints"]["tscFrequency"].count(INT64_MAX).value_or(0)};
  bool outdated = false;
  for (const Field condition : status["conditions"].items()) {
    const bool holds = condition["status"].text() == "True";
    outdated |= holds && condition["type"].text() == "RestartRequired";
    if (condition["type"].text() != "LiveMigratable") continue;
    read.liveMigratable = holds;
    read.whyNotMigratable = condition[condition["message"].present() ? "message" : "reason"].text();
  }
  // The condition is of the VMI that runs, and not of the template that waits for a restart.
  if (outdated) read.liveMigratable.reset();
  return read;
}

std::optional<EvictionStrategy> readEvictionStrategy(const Field& strategy) {
  return strategy.present() ? std::optional(strategy.named<EvictionStrategy>()) : std::nullopt;
}

}  // namespace vmfit::api
