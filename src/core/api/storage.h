#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/api/meta.h"
#include "core/api/scheduling.h"
#include "core/base/quantity.h"

namespace vmfit::api {

/// The widest of a claim's access modes.
enum class AccessMode : std::uint8_t { ReadWriteOncePod, ReadWriteOnce, ReadOnlyMany, ReadWriteMany };

/// What a PersistentVolumeClaim, a DataVolume or one of a VM's `dataVolumeTemplates` asks for.
struct ClaimSpec {
  /// How CDI fills it. A download that is converted goes through a scratch claim.
  enum class Source : std::uint8_t { None, Direct, ViaScratch };

  std::string name;
  std::optional<std::string> storageClass;  ///< Unset for the default class.
  Quantity size;
  std::optional<AccessMode> access;
  std::optional<bool> block;
  bool usesProfile = false;  ///< It is written under `storage`, so CDI completes it.
  Source source = Source::None;
  int line = 0;
};

/// A PersistentVolumeClaim or a DataVolume.
struct Claim {
  Meta meta;
  ClaimSpec spec;
  std::string volume;  ///< The PersistentVolume that it is bound to.
  std::string uid;
  bool hasStatus = false;
};

struct PersistentVolume {
  Meta meta;
  NodeAffinity nodeAffinity;
};

struct StorageClass {
  Meta meta;
  std::string provisioner;
  NodeAffinity allowedTopologies;
  bool isDefault = false;
  bool isDefaultForVms = false;
};

/// CDI's defaults for the StorageClass of the same name.
struct StorageProfile {
  struct Choice {
    std::optional<AccessMode> access;
    bool block = false;
  };

  Meta meta;
  std::vector<Choice> choices;  ///< The best is first.
  Quantity leastSize;
};

struct CsiDriver {
  Meta meta;
};

/// From a DataVolume, or a template of one.
ClaimSpec readDataVolumeSpec(const Field& object);
Claim readDataVolume(const Field& object);
Claim readPersistentVolumeClaim(const Field& object);
PersistentVolume readPersistentVolume(const Field& object);
StorageClass readStorageClass(const Field& object);
StorageProfile readStorageProfile(const Field& object);

}  // namespace vmfit::api
