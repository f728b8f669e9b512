#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/amount.h"

namespace vmfit::sizing {

/// When the cluster's `memoryOvercommit` shrinks a request.
enum class OvercommitRule : std::uint8_t {
  /// The VMI gets a request made from its guest size, so that request has page tables.
  FillsVmiRequest,
  /// The VMI's request is its guest size, and the pod's is shrunk whoever wrote it.
  ShrinksEveryRequest,
  /// The VMI keeps no request, and so no page tables; only the pod gets one.
  FillsPodRequest,
};

/// The size of which virt-handler grants one copy in a lock limit.
enum class LockBase : std::uint8_t { Request, Guest, MaxGuestOrRequest, MaxGuestOrRequestOrGuest };

/// What `supplementalPoolThreadCount` does to a launcher's CPUs.
enum class IoThreadRule : std::uint8_t {
  UnknownField,
  AddedToLimit,  ///< To the limit that is written. Without one, the threads alone become the limit.
  CountedAsVcpus,
};

/// Whether an arm64 VM can have room for hotplug.
enum class Arm64Hotplug : std::uint8_t { ByDefault, IfWritten, Never };

/// All that differs between KubeVirt releases. No other code compares version numbers.
struct Traits {
  OvercommitRule overcommit = OvercommitRule::FillsVmiRequest;
  Bytes processOverhead = 210_Mi;
  Bytes videoMemory = 16_Mi;
  bool ratioCoversGuaranteed = false;  ///< Before, that term is added after the cluster's overhead ratio.
  IoThreadRule ioThreads = IoThreadRule::UnknownField;
  bool consoleLogIsSidecar = false;  ///< Before, it is an ordinary container.
  bool hasImageVolumes = false;
  bool imageVolumeInitContainers = false;
  bool hasReservedOverhead = false;
  bool hasPasstBinding = false;
  bool hasTpmSwitch = false;        ///< `tpm.enabled`.
  bool acceptsBareNumbers = false;  ///< As sizes in `domain.memory`.
  bool hasDra = false;
  bool hasSnpAndTdx = false;
  bool hasSecureExecution = false;
  bool instancetypeMergesMemory = false;  ///< Before, any `domain.memory` conflicts with an instancetype.
  bool instancetypeSetsIoThreads = false;
  bool preferenceSetsArchitecture = false;
  bool preferenceSetsEncryption = false;

  bool gatesLiveUpdate = true;
  bool gatesAutomaticLimits = true;
  bool gatesBindingPlugins = true;
  bool gatesPersistentState = true;
  bool gatesForeignArchitectures = true;
  bool gatesVirtiofsClaims = false;
  bool gatesVirtiofsConfigVolumes = false;
  bool betaGatesOnByDefault = false;

  bool liveUpdateByDefault = false;
  bool capsHotplugVcpus = false;
  bool addsEim = false;  ///< Its libvirt, 10.10 or later, adds the IOMMU that more than 255 vCPUs need.
  Arm64Hotplug arm64Hotplug = Arm64Hotplug::ByDefault;
  bool hasDeclarativeVolumeHotplug = false;

  std::string_view cpuManagerLabel = "cpumanager";
  std::string_view capabilityLabelValue;  ///< Of the labels for realtime and SEV.
  bool selectsMachineType = false;
  bool keepsCpuVendor = false;  ///< A migration's target selects the vendor of its source.
  bool emulatesArchitectures = false;
  bool labelsVmiId = false;
  bool hasTdxDevice = false;
  bool hasIommufd = false;
  bool migratesVirtiofs = false;
  bool migratesVgpus = false;
  bool migratesScsiReservations = false;

  LockBase libvirtLockBase = LockBase::Request;
  LockBase qemuLockBase = LockBase::Request;
  bool lockCopyPerVfioDevice = false;
  bool lockUsesVmiArchitecture = false;
  bool lockUnlimited = false;
  bool setsLockOnMigrationTarget = false;  ///< Of libvirt, before the domain arrives.

  bool clearsRestartRequired =
      false;  ///< Before, that condition stays until a restart, and stops all live updates.

  /// Resizing in place leans on KubeVirt's internals, so it is tried on each series before this is set.
  bool triedResizeInPlace = false;
};

struct Release {
  std::string name;  ///< "1.9.0" or "main".
  Traits traits;
  /// Set where the name is a later patch than any that vmfit knows: the release whose traits these are.
  std::string standIn;
  std::string alias;  ///< "OpenShift 4.21", where it was chosen by that number.
};

/// "1.9.0", "v1.9" (its newest patch), "v1.9.0-rc.1" or "main".
Result<Release> releaseNamed(std::string_view name);

/// The newest that has been released.
Release newestRelease();

/// Whether this is a version number beyond every release that vmfit knows.
bool isFutureRelease(std::string_view name);

}  // namespace vmfit::sizing
