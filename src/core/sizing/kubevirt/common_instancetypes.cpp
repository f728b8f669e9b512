#include "core/sizing/kubevirt/common_instancetypes.h"

namespace vmfit::sizing {
namespace {

using api::Instancetype;
using api::Preference;

struct Size {
  std::string_view name;
  std::int64_t vcpus;
  Bytes guest;
};

void addSeries(std::vector<Instancetype>& all, std::string_view series, const Instancetype& shared,
               std::initializer_list<Size> sizes, std::string_view suffix = "") {
  for (const Size& size : sizes) {
    Instancetype& type = all.emplace_back(shared);
    type.meta.ref = {.kind = "VirtualMachineClusterInstancetype",
                     .name = fmt::format("{}.{}{}", series, size.name, suffix)};
    type.vcpus = size.vcpus;
    type.guest = size.guest;
    // Only the compute-exclusive series pins its socket count.
    if (series == "cx1") type.maxSockets = size.vcpus;
  }
}

std::vector<Instancetype> makeInstancetypes() {
  const std::initializer_list<Size> universal{
      {"nano", 1, 512_Mi},    {"micro", 1, 1_Gi},     {"small", 1, 2_Gi},   {"medium", 1, 4_Gi},
      {"2xmedium", 2, 4_Gi},  {"large", 2, 8_Gi},     {"xlarge", 4, 16_Gi}, {"2xlarge", 8, 32_Gi},
      {"4xlarge", 16, 64_Gi}, {"8xlarge", 32, 128_Gi}};
  const std::initializer_list<Size> overcommitted{
      {"nano", 1, 512_Mi},   {"micro", 1, 1_Gi},     {"small", 1, 2_Gi},
      {"medium", 1, 4_Gi},   {"large", 2, 8_Gi},     {"xlarge", 4, 16_Gi},
      {"2xlarge", 8, 32_Gi}, {"4xlarge", 16, 64_Gi}, {"8xlarge", 32, 128_Gi}};
  const std::initializer_list<Size> dedicated{
      {"nano", 1, 512_Mi},    {"micro", 1, 1_Gi},     {"small", 1, 2_Gi},   {"medium", 1, 4_Gi},
      {"2xmedium", 2, 4_Gi},  {"large", 2, 8_Gi},     {"xlarge", 4, 16_Gi}, {"2xlarge", 8, 32_Gi},
      {"4xlarge", 16, 64_Gi}, {"8xlarge", 32, 128_Gi}};
  const std::initializer_list<Size> compute{{"medium", 1, 2_Gi},    {"large", 2, 4_Gi},
                                            {"xlarge", 4, 8_Gi},    {"2xlarge", 8, 16_Gi},
                                            {"4xlarge", 16, 32_Gi}, {"8xlarge", 32, 64_Gi}};
  const std::initializer_list<Size> memory{{"large", 2, 16_Gi},
                                           {"xlarge", 4, 32_Gi},
                                           {"2xlarge", 8, 64_Gi},
                                           {"4xlarge", 16, 128_Gi},
                                           {"8xlarge", 32, 256_Gi}};
  const std::initializer_list<Size> network{{"medium", 4, 4_Gi},    {"large", 4, 8_Gi},
                                            {"xlarge", 8, 16_Gi},   {"2xlarge", 16, 32_Gi},
                                            {"4xlarge", 32, 64_Gi}, {"8xlarge", 64, 128_Gi}};
  const std::initializer_list<Size> realtime{
      {"micro", 1, 1_Gi},   {"small", 1, 2_Gi},    {"medium", 1, 4_Gi},    {"large", 2, 8_Gi},
      {"xlarge", 4, 16_Gi}, {"2xlarge", 8, 32_Gi}, {"4xlarge", 16, 64_Gi}, {"8xlarge", 32, 128_Gi}};

  std::vector<Instancetype> all;
  addSeries(all, "u1", {}, universal);
  addSeries(all, "o1", {.overcommitPercent = 50}, overcommitted);
  addSeries(all, "d1", {.dedicated = true, .isolateEmulatorThread = true, .ioThreadsPolicy = "auto"},
            dedicated);
  addSeries(all, "n1", {.dedicated = true, .isolateEmulatorThread = true, .pageSize = "1Gi"}, network);
  addSeries(all, "rt1",
            {.dedicated = true,
             .isolateEmulatorThread = true,
             .numaPassthrough = true,
             .realtime = true,
             .pageSize = "1Gi"},
            realtime);
  for (const auto& [pageSize, suffix] : {std::pair{"2Mi", ""}, std::pair{"1Gi", "1gi"}}) {
    addSeries(all, "m1", {.pageSize = pageSize}, memory, suffix);
    addSeries(all, "cx1",
              {.dedicated = true,
               .isolateEmulatorThread = true,
               .numaPassthrough = true,
               .pageSize = pageSize,
               .ioThreadsPolicy = "auto"},
              compute, suffix);
  }
  return all;
}

void addMachineOfWindows(Preference& preference) {
  preference.prefersVirtio = preference.meta.ref.name.ends_with(".virtio");
  preference.machine.persistentState = preference.tpm.has_value();
  auto& hyperv = preference.machine.hyperv.emplace();
  for (const char* name : {"frequencies", "ipi", "reenlightenment", "reset", "runtime", "synic", "synictimer",
                           "tlbflush", "vpindex"})
    hyperv.emplace(name, true);
}

std::vector<Preference> makePreferences() {
  std::vector<Preference> all;
  const auto add = [&](std::initializer_list<const char*> names, std::int64_t vcpus, Bytes memory,
                       const Preference& shared = {}) {
    for (const char* name : names) {
      Preference& preference = all.emplace_back(shared);
      preference.meta.ref = {.kind = "VirtualMachineClusterPreference", .name = name};
      preference.requiredVcpus = vcpus;
      preference.requiredMemory = memory;
      preference.requiredArchitecture = preference.architecture;
      if (preference.meta.ref.name.starts_with("windows.")) addMachineOfWindows(preference);
    }
  };
  constexpr auto kSpread = Preference::Topology::Spread;
  constexpr auto kAllLevels = Preference::Spread::SocketsCoresThreads;
  add({"legacy"}, 0, 0_Mi, {.prefersVirtio = false});
  add({"linux", "linux.efi", "linux.virtiotransitional"}, 0, 0_Mi);
  add({"windows.xp"}, 1, 128_Mi);
  add({"centos.stream10", "centos.stream10.desktop", "centos.stream9", "centos.stream9.desktop", "rhel.8",
       "rhel.8.desktop"},
      1, 1536_Mi);
  add({"rhel.7", "rhel.7.desktop"}, 1, 1_Gi);
  add({"cirros", "windows.2k3"}, 1, 256_Mi);
  add({"opensuse.leap", "opensuse.tumbleweed", "sles", "ubuntu", "windows.10", "windows.10.virtio",
       "windows.2k16", "windows.2k16.virtio", "windows.2k19", "windows.2k19.virtio", "windows.7",
       "windows.7.virtio"},
      1, 2_Gi);
  add({"alpine", "debian", "windows.2k12", "windows.2k12.virtio", "windows.2k8", "windows.2k8.virtio"}, 1,
      512_Mi);
  add({"oraclelinux"}, 2, 4_Gi);
  add({"rhel.10", "rhel.9", "rhel.9.desktop"}, 1, 1536_Mi, {.architecture = "amd64"});
  add({"fedora"}, 1, 2_Gi, {.architecture = "amd64"});
  add({"rhel.10.arm64", "rhel.9.arm64"}, 1, 1536_Mi, {.architecture = "arm64"});
  add({"fedora.arm64"}, 1, 2_Gi, {.architecture = "arm64"});
  add({"rhel.10.s390x", "rhel.9.s390x"}, 1, 1536_Mi, {.architecture = "s390x"});
  add({"fedora.s390x"}, 1, 2_Gi, {.architecture = "s390x"});
  add({"windows.2k22", "windows.2k22.virtio", "windows.2k25", "windows.2k25.virtio"}, 1, 2_Gi, {.tpm = true});
  add({"windows.11", "windows.11.virtio"}, 2, 4_Gi, {.tpm = true});
  add({"centos.stream9.dpdk", "rhel.8.dpdk"}, 8, 1536_Mi,
      {.topology = kSpread, .spreadAcross = kAllLevels, .spreadRatio = 4});
  add({"rhel.9.dpdk"}, 8, 1536_Mi,
      {.topology = kSpread, .spreadAcross = kAllLevels, .spreadRatio = 4, .architecture = "amd64"});
  add({"rhel.9.realtime"}, 4, 4_Gi,
      {.topology = kSpread,
       .spreadAcross = kAllLevels,
       .graphics = false,
       .serialConsole = true,
       .architecture = "amd64"});
  return all;
}

}  // namespace

const std::vector<Instancetype>& commonInstancetypes() {
  static const auto all = makeInstancetypes();
  return all;
}

const std::vector<Preference>& commonPreferences() {
  static const auto all = makePreferences();
  return all;
}

}  // namespace vmfit::sizing
