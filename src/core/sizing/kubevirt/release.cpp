#include "core/sizing/kubevirt/release.h"

#include <array>
#include <charconv>
#include <optional>

#include "core/sizing/distribution_releases.h"
#include "core/sizing/kubevirt/known_releases.h"

namespace vmfit::sizing {
namespace {

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  auto operator<=>(const Version&) const = default;
  std::string str() const { return fmt::format("{}.{}.{}", major, minor, patch); }
};

/// The newest patch of each series that has been compared with KubeVirt's own code.
constexpr auto kSeries =
    std::to_array<Version>({{1, 4, 1}, {1, 5, 3}, {1, 6, 6}, {1, 7, 4}, {1, 8, 4}, {1, 9, 0}});
constexpr Version kMain{INT32_MAX, 0, 0};
constexpr int kAnyPatch = -1;

struct Change {
  Version from;
  void (*apply)(Traits&);
};

/// What each release changed. The defaults in Traits are those of 1.4.0. A series may lack a fix that the one
/// before it got in a patch.
constexpr auto kChanges = std::to_array<Change>({
    {{1, 4, 1},
     [](Traits& t) {
       t.processOverhead = 215_Mi;
       t.hasTpmSwitch = true;
       t.capsHotplugVcpus = true;
     }},
    {{1, 5, 0},
     [](Traits& t) {
       t.processOverhead = 220_Mi;
       t.ioThreads = IoThreadRule::AddedToLimit;
       t.acceptsBareNumbers = true;
       t.gatesLiveUpdate = false;
       t.gatesAutomaticLimits = false;
       t.gatesBindingPlugins = false;
       t.gatesVirtiofsClaims = true;
       t.gatesVirtiofsConfigVolumes = true;
       t.capabilityLabelValue = "true";
       t.migratesVirtiofs = true;
       t.addsEim = true;
       t.hasTpmSwitch = false;
       t.capsHotplugVcpus = false;
     }},
    {{1, 5, 1},
     [](Traits& t) {
       t.hasTpmSwitch = true;
       t.capsHotplugVcpus = true;
       t.selectsMachineType = true;
     }},
    {{1, 5, 2},
     [](Traits& t) {
       t.ioThreads = IoThreadRule::CountedAsVcpus;
       t.arm64Hotplug = Arm64Hotplug::IfWritten;
     }},
    {{1, 5, 3},
     [](Traits& t) {
       t.ratioCoversGuaranteed = true;
       t.arm64Hotplug = Arm64Hotplug::Never;
     }},
    {{1, 6, 0},
     [](Traits& t) {
       t.videoMemory = 32_Mi;
       t.consoleLogIsSidecar = true;
       t.hasImageVolumes = true;
       t.hasDra = true;
       t.hasSecureExecution = true;
       t.gatesPersistentState = false;
       t.liveUpdateByDefault = true;
       t.hasDeclarativeVolumeHotplug = true;
       t.triedResizeInPlace = true;
       t.arm64Hotplug = Arm64Hotplug::IfWritten;
     }},
    {{1, 6, 1}, [](Traits& t) { t.arm64Hotplug = Arm64Hotplug::Never; }},
    {{1, 6, 2}, [](Traits& t) { t.overcommit = OvercommitRule::ShrinksEveryRequest; }},
    {{1, 6, 3}, [](Traits& t) { t.overcommit = OvercommitRule::FillsVmiRequest; }},
    {{1, 6, 4},
     [](Traits& t) {
       t.overcommit = OvercommitRule::FillsPodRequest;
       t.keepsCpuVendor = true;
       t.clearsRestartRequired = true;
       t.libvirtLockBase = LockBase::Guest;
       t.qemuLockBase = LockBase::MaxGuestOrRequest;
     }},
    {{1, 7, 0},
     [](Traits& t) {
       t.imageVolumeInitContainers = true;
       t.hasSnpAndTdx = true;
       t.instancetypeMergesMemory = true;
       t.instancetypeSetsIoThreads = true;
       t.preferenceSetsArchitecture = true;
       t.labelsVmiId = true;
       t.keepsCpuVendor = false;
       t.clearsRestartRequired = false;
     }},
    {{1, 7, 1},
     [](Traits& t) {
       t.keepsCpuVendor = true;
       t.clearsRestartRequired = true;
     }},
    {{1, 8, 0},
     [](Traits& t) {
       t.hasReservedOverhead = true;
       t.hasPasstBinding = true;
       t.cpuManagerLabel = "kubevirt.io/cpumanager";
       t.gatesForeignArchitectures = false;
       t.gatesVirtiofsConfigVolumes = false;
       t.libvirtLockBase = LockBase::MaxGuestOrRequestOrGuest;
       t.qemuLockBase = LockBase::MaxGuestOrRequestOrGuest;
     }},
    {{1, 8, 3}, [](Traits& t) { t.lockCopyPerVfioDevice = true; }},
    {{1, 9, 0},
     [](Traits& t) {
       t.betaGatesOnByDefault = true;
       t.preferenceSetsEncryption = true;
       t.lockUsesVmiArchitecture = true;
       t.setsLockOnMigrationTarget = true;
       t.emulatesArchitectures = true;
       t.hasTdxDevice = true;
       t.hasIommufd = true;
       t.migratesVgpus = true;
       t.migratesScsiReservations = true;
     }},
    {kMain,
     [](Traits& t) {
       t.processOverhead = 240_Mi;
       t.lockUnlimited = true;
       t.triedResizeInPlace = false;
     }},
});

Traits traitsOf(Version version) {
  Traits traits;
  for (const Change& change : kChanges) {
    if (change.from <= version) change.apply(traits);
  }
  return traits;
}

bool takeNumber(std::string_view& text, int& number) {
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  text = {end, text.end()};
  return problem == std::errc() && number >= 0;
}

bool takePrefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<Version> parseVersion(std::string_view text) {
  Version version{.patch = kAnyPatch};
  takePrefix(text, 'v');
  if (!takeNumber(text, version.major) || !takePrefix(text, '.') || !takeNumber(text, version.minor)) {
    return std::nullopt;
  }
  if (takePrefix(text, '.') && !takeNumber(text, version.patch)) return std::nullopt;
  if (!text.empty() && !text.starts_with('-') && !text.starts_with('+')) return std::nullopt;
  return version;
}

}  // namespace

Result<Release> releaseNamed(std::string_view name) {
  if (isOpenShiftRelease(name)) return releaseOfOpenShift(name);
  if (name == "main") return Release{"main", traitsOf(kMain)};
  if (auto version = parseVersion(name)) {
    for (const Version& newest : kSeries) {
      if (newest.major != version->major || newest.minor != version->minor) continue;
      if (version->patch == kAnyPatch) version = newest;
      return Release{version->str(), traitsOf(*version), *version > newest ? newest.str() : ""};
    }
  }
  return fail("unknown KubeVirt release \"{}\": vmfit knows {}.{}.0 to {}, and main", name,
              kSeries.front().major, kSeries.front().minor, kSeries.back().str());
}

Release newestRelease() { return {kSeries.back().str(), traitsOf(kSeries.back())}; }

std::vector<std::string> knownReleases() {
  std::vector<std::string> names;
  names.reserve(kSeries.size() + 1);
  for (const Version& newest : kSeries) names.push_back(newest.str());
  names.emplace_back("main");
  return names;
}

bool isReleaseNumber(std::string_view name) {
  const auto version = parseVersion(name);
  return version && *version > Version();
}

bool isFutureRelease(std::string_view name) {
  const auto version = parseVersion(name);
  return version && *version > kSeries.back();
}

}  // namespace vmfit::sizing
