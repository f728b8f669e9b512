#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/meta.h"
#include "core/api/vmi_spec.h"

namespace vmfit::api {

/// A VirtualMachineInstancetype, or the cluster-wide kind.
struct Instancetype {
  Meta meta;
  std::int64_t vcpus = 0;
  std::optional<std::int64_t> maxSockets;
  std::optional<bool> dedicated;
  std::optional<bool> isolateEmulatorThread;
  bool numaPassthrough = false;
  bool realtime = false;
  MachineSpec machine;  ///< Its CPU model and its kind of SEV.

  Quantity guest;
  std::optional<Quantity> maxGuest;
  std::optional<std::string> pageSize;
  std::int64_t overcommitPercent = 0;

  std::optional<std::string> ioThreadsPolicy;
  std::int64_t supplementalIoThreads = 0;
  Encryption encryption = Encryption::None;
  std::vector<Passthrough> passthrough;
  Labels nodeSelector;
  std::string scheduler;
  Labels annotations;  ///< For the VMI.
  /// Settings that the members above do not tell apart, such as `cpu.model`, as texts to compare.
  Labels otherSettings;
};

/// A VirtualMachinePreference, or the cluster-wide kind.
struct Preference {
  enum class Topology : std::uint8_t { Sockets, Cores, Threads, Spread, Any };
  enum class Spread : std::uint8_t { SocketsCores, CoresThreads, SocketsCoresThreads };

  Meta meta;
  Topology topology = Topology::Sockets;
  Spread spreadAcross = Spread::SocketsCores;
  std::int64_t spreadRatio = 2;
  std::optional<bool> graphics;
  std::optional<bool> serialConsole;
  std::optional<bool> podInterface;
  std::optional<bool> tpm;
  Encryption encryption = Encryption::None;
  std::string architecture;
  MachineSpec machine;
  bool prefersVirtio = true;  ///< For an interface that names no model.
  bool masquerade = false;    ///< For an interface on the pod network that names no binding.
  Labels annotations;         ///< For the VMI.

  std::int64_t requiredVcpus = 0;
  Quantity requiredMemory;
  std::string requiredArchitecture;
};

Instancetype readInstancetype(const Field& object);
Preference readPreference(const Field& object);

}  // namespace vmfit::api
