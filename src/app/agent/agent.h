#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/autoscale/guest_meter.h"
#include "io/kube/config.h"

namespace vmfit::agent {

struct AgentOptions {
  std::string node;
  std::string statusAddress = ":8080";
  /// Unset serves /metrics to every caller.
  std::string metricsTokenFile;
  std::string cgroupMount = "/sys/fs/cgroup";
  std::string kubeletCgroupRoot = "/";
  std::string procMount = "/proc";
  /// Carry out the orders of InstanceRecords.
  bool resizeGuests = false;
  /// Ask for a rescue where less room than this is left. Unset asks for none.
  std::optional<Bytes> rescueThreshold;
  Bytes rescueCap = 1_Gi;
  std::chrono::seconds loanTerm{300};
  /// Read the guests that AutoscaleRecords name.
  bool autoscales = false;
  autoscale::MeterSettings meter;
  /// Zero measures nothing, which takes fewer privileges.
  std::chrono::milliseconds sampleInterval = std::chrono::seconds(60);
};

/// Looks after the VMs of one node until SIGTERM or SIGINT. Call it before any other thread is started.
Result<void> runAgent(const kube::Config& connection, const AgentOptions& options);

}  // namespace vmfit::agent
