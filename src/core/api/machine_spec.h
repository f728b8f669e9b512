#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/quantity.h"

// The parts of a VMI that change no size, but decide where it can run and whether it can move.
namespace vmfit::api {

class Field;

enum class EvictionStrategy : std::uint8_t { None, LiveMigrate, LiveMigrateIfPossible, External };

struct CpuFeature {
  std::string name;
  std::string policy;
};

/// The emulated machine. A preference may fill in what the VM leaves open.
struct MachineSpec {
  std::string type;
  std::string hostname;
  std::string cpuModel;
  std::vector<CpuFeature> cpuFeatures;
  std::optional<std::map<std::string, bool, std::less<>>> hyperv;  ///< Whether each that is written is on.
  bool hypervPassthrough = false;
  bool sevEs = false;
  bool sevSnp = false;
  bool persistentState = false;  ///< Of the TPM or the EFI variables.

  bool enables(std::string_view enlightenment) const;
};

/// How the interface on the pod network is bound.
struct PodNetwork {
  enum class Binding : std::uint8_t {
    Unlisted,     ///< The VMI lists no interface and no network.
    None,         ///< It has only other networks.
    Unspecified,  ///< Its interface names no binding.
    Bridge,
    Masquerade,
    Passt,
    Plugin,
    Other,
  };

  Binding binding = Binding::Unlisted;
  std::string plugin;
  int line = 0;
};

struct DiskSpec {
  struct Claim {
    std::string name;
    bool hotpluggable = false;
    bool reserved = false;  ///< By SCSI persistent reservation.
    int line = 0;
  };

  std::vector<Claim> claims;
  Quantity emptyDisks;  ///< Their capacity in all.
  int emptyDiskLine = 0;
  std::string unsharedHostDisk;
  int hostDiskLine = 0;
};

/// What the cluster has recorded of a VMI. A VirtualMachine repeats only its condition.
struct MachineStatus {
  std::optional<bool> liveMigratable;
  std::string whyNotMigratable;
  std::string uid;
  std::string machineType;  ///< As QEMU resolved it.
  std::int64_t tscFrequency = 0;
};

// These take a VMI's `spec`.
MachineSpec readMachineSpec(const Field& spec);
PodNetwork readPodNetwork(const Field& spec);
DiskSpec readDiskSpec(const Field& spec);

/// From a preference's `spec`.
MachineSpec readPreferredMachine(const Field& spec);
void readLaunchSecurity(const Field& launchSecurity, MachineSpec& machine);
/// From a VMI or a VirtualMachine.
MachineStatus readMachineStatus(const Field& object);
std::optional<EvictionStrategy> readEvictionStrategy(const Field& strategy);

}  // namespace vmfit::api
