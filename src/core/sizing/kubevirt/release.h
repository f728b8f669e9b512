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

/// All that differs between KubeVirt releases. No other code compares version numbers.
struct Traits {
  OvercommitRule overcommit = OvercommitRule::FillsVmiRequest;
  Bytes processOverhead = 220_Mi;
  bool imageVolumeInitContainers = false;
  bool hasReservedOverhead = false;
  bool hasPasstBinding = false;
  bool instancetypeMergesMemory = false;  ///< Before, any `domain.memory` conflicts with an instancetype.
  bool instancetypeSetsIoThreads = false;
  bool preferenceSetsArchitecture = false;
  bool preferenceSetsEncryption = false;
  bool gatesForeignArchitectures = true;
  bool gatesVirtiofsConfigVolumes = true;
  bool betaGatesOnByDefault = false;

  std::string_view cpuManagerLabel = "cpumanager";
  bool keepsCpuVendor = false;  ///< A migration's target selects the vendor of its source.
  bool emulatesArchitectures = false;
  bool labelsVmiId = false;
  bool hasTdxDevice = false;
  bool hasIommufd = false;
  bool migratesVgpus = false;
  bool migratesScsiReservations = false;

  LockBase libvirtLockBase = LockBase::Request;
  LockBase qemuLockBase = LockBase::Request;
  bool lockCopyPerVfioDevice = false;
  bool lockUsesVmiArchitecture = false;
  bool lockUnlimited = false;
  bool setsLockOnMigrationTarget = false;  ///< Of libvirt, before the domain arrives.

  /// Resizing in place leans on KubeVirt's internals, so it is tried on each series before this is set.
  bool triedResizeInPlace = false;
};

struct Release {
  std::string name;  ///< "1.9.0" or "main".
  Traits traits;
  /// Set where the name is a later patch than any that vmfit knows: the release whose traits these are.
  std::string standIn;
};

/// "1.9.0", "v1.9" (its newest patch), "v1.9.0-rc.1" or "main".
Result<Release> releaseNamed(std::string_view name);

/// The newest that has been released.
Release newestRelease();

/// Whether this is a version number beyond every release that vmfit knows.
bool isFutureRelease(std::string_view name);

}  // namespace vmfit::sizing
