#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/record.h"
#include "core/api/workload.h"
#include "core/base/timestamp.h"

// The objects of a VM that runs, with the parts of their status that vmfit acts on.
namespace vmfit::api {

/// While a VMI has this annotation, whatever its value, KubeVirt starts no migration for a hotplug.
inline constexpr std::string_view kHoldAnnotation = "kubevirt.io/testWorkloadUpdateMigrationAbortion";
/// On a VM: a new value asks for a resize that has failed to be tried again.
inline constexpr std::string_view kRetryAnnotation = "vmfit.io/retry";

inline constexpr std::string_view kMemoryChangeCondition = "HotMemoryChange";
inline constexpr std::string_view kCpuChangeCondition = "HotVCPUChange";

enum class Hold : std::uint8_t {
  None,
  Resizing,
  Adopting,  ///< The guest has been resized ahead of the spec, which is now to follow the status.
  Foreign,
};

inline bool isOurs(Hold hold) { return hold == Hold::Resizing || hold == Hold::Adopting; }
/// The annotation's value, for a hold of ours.
std::string_view valueOf(Hold hold);
Hold readHold(const Field& metadata);
/// Of a VMI, whatever is wrong with the rest of it.
Hold holdOf(const manifest::Value& vmi);

/// A VirtualMachineInstance.
struct Instance {
  std::string ns;
  std::string name;
  std::string uid;
  std::string version;
  std::string machineName;  ///< Like `machineUid`, empty unless a VirtualMachine owns it.
  std::string machineUid;
  std::string node;
  std::map<std::string, std::string> activePods;  ///< The node of each, by the pod's UID.
  VmiSpec spec;
  Hold hold = Hold::None;

  bool running = false;  ///< And not being deleted.
  bool ended = false;
  bool paused = false;
  bool migratable = false;
  bool migrating = false;
  bool awaitsMigration = false;  ///< For something other than its size.
  bool memoryChanging = false;   ///< It has KubeVirt's condition for that.
  bool cpuChanging = false;
  std::optional<Timestamp> changingSince;   ///< When the first of those two conditions came.
  std::vector<std::string> conditionTypes;  ///< In the order of its status, whether true or not.
  bool reportsOverhead = false;             ///< Its status has `memoryOverhead`.

  Bytes guestAtBoot;
  Bytes guestCurrent;    ///< libvirt's figure, which a hard reset of the guest falsifies.
  Bytes guestRequested;  ///< Like `socketsPlugged`, what KubeVirt believes the domain was told.
  std::int64_t socketsPlugged = 0;

  Bytes guest() const { return spec.memory.guestBytes(); }
  bool memoryPending() const { return guest() != guestRequested; }
  bool cpuPending() const { return spec.cpu.sockets != socketsPlugged; }
  bool pending() const { return memoryPending() || cpuPending(); }
  /// Anyone can make a pod that names a VMI as its owner, but only KubeVirt writes this.
  bool hasActivePod(const std::string& podUid, std::string_view podNode) const;
};

/// A VirtualMachine.
struct Machine {
  std::string uid;
  std::string version;
  std::string request;  ///< Changes with each edit of the spec, and with `kRetryAnnotation`.
  Vm vm;
  Labels annotations;
  std::string gitOpsTool;
  std::optional<Bytes> guest;        ///< Unset until its instancetype, if it has one, has been looked up.
  std::string instancetypeRevision;  ///< The ControllerRevision that holds KubeVirt's copy of that.
  bool stopped = false;
  bool restartRequired = false;
  /// KubeVirt passes no edit on to the VMI, because one that takes a restart is waiting.
  bool frozen = false;
};

/// What the kubelet says of one container.
struct ContainerStatus {
  struct Termination {
    std::string containerId;
    std::string reason;
    std::optional<Timestamp> finishedAt;
    std::int64_t exitCode = 0;  ///< 1 for one below zero, as Windows and some runtimes report.
  };

  std::string name;
  std::string id;
  bool running = false;
  bool ready = false;
  bool terminated = false;
  std::string waitingReason;
  std::optional<Timestamp> runningSince;
  std::optional<Resources> resources;  ///< Those in force, which lag behind the spec during a resize.
  std::vector<Termination>
      terminations;  ///< Of its previous run and then of this one, where they have ended.
};

/// A virt-launcher pod. Any other pod reads as one that no VMI owns.
struct Launcher {
  /// What the kubelet says of the resources in the pod's spec.
  enum class Resizing : std::uint8_t {
    Done,
    Underway,
    Allocated,  ///< It has reserved what `compute` requests, and is changing the cgroups.
    Deferred,
    Infeasible,
  };

  std::string ns;
  std::string name;
  std::string uid;
  std::string version;
  std::string instance;  ///< The name of the VMI that owns it.
  std::string instanceUid;
  std::string node;
  bool finished = false;  ///< Its phase is Succeeded or Failed.
  bool ended = false;     ///< It has finished, or at least its `compute` has.
  bool deleting = false;
  Labels annotations;
  PodSpec spec;
  BootLimits boot;                        ///< Of a pod that may be Kata's.
  std::vector<ContainerStatus> statuses;  ///< Init containers and sidecars last.
  Resources compute;                      ///< CPU and memory alone, as in `inForce`.
  std::optional<Resources> inForce;
  Resizing resizing = Resizing::Done;
  std::string kubeletMessage;
  Bytes growthAtCreation;        ///< From its copy of the ledger.
  bool missedByWebhook = false;  ///< It was made without what that copy owes it.

  bool isTurnedDown() const { return resizing >= Resizing::Deferred; }
};

Instance readInstance(const Field& object);
Machine readMachine(const Field& object);
Launcher readLauncher(const Field& pod);
/// Nothing for a pod that cannot hold a VM, because no VMI owns it and it has no runtime class.
std::optional<Launcher> readPossibleVmPod(const Field& pod);
/// The guest's memory in the ControllerRevision that holds a copy of an instancetype.
std::optional<Bytes> readRevisionGuest(const Field& revision);

/// For callers that a mistake in an unrelated field must not stop. What cannot be read counts as absent.
template <typename T>
Result<T> readLeniently(T (*reader)(const Field&), const manifest::Value& object) {
  Reading reading{.root = object, .looksForUnknownFields = false};
  return checked([&] { return reader(Field(reading)); });
}

/// The resources that a running container can change, with memory in whole bytes.
Resources cpuAndMemoryOf(const Resources& resources);

}  // namespace vmfit::api
