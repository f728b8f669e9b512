#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/kill_record.h"
#include "core/api/object.h"
#include "core/api/record.h"

namespace vmfit::why {

/// Something that a component said of an object: an Event, or a condition that is not as it should be.
struct Remark {
  api::ObjectRef about;
  std::string aboutUid;
  std::string condition;  ///< Its type; empty for an Event. A condition still holds, and an Event may not.
  std::string reason;
  std::string message;
  std::optional<Timestamp> time;  ///< The latest.
  std::int64_t count = 1;
  bool warning = true;
  std::string eventName;  ///< Both API groups serve the same Events.

  bool says(std::string_view words) const;
};

/// A run of a container that has ended.
struct Ending {
  std::string container;
  std::string reason;
  std::int64_t exitCode = 0;
  std::optional<Timestamp> time;
};

/// What the status of a VM, a VMI, a migration or a pod tells.
struct Trace {
  api::ObjectRef ref;
  std::string uid;
  std::string phase;  ///< For a VM, its `printableStatus`.
  std::optional<Timestamp> created;
  std::vector<Remark> remarks;

  std::string vmi;  ///< That a pod belongs to, or a migration moves.
  std::string vmiUid;

  // Of a VMI.
  std::optional<Timestamp> runningSince;
  bool resizing = false;  ///< KubeVirt has memory or CPUs still to hotplug.
  bool grown = false;

  // Of a pod.
  api::PodSpec spec;
  std::string node;
  bool migrationTarget = false;
  std::vector<Ending> endings;
};

/// What has happened, where a Context is what is set up.
struct Evidence {
  struct InNamespace {
    std::vector<Trace> traces;
    std::vector<Remark> events;
    std::vector<api::KillRecord> kills;
    std::vector<api::Record> resizes;
  };

  std::map<std::string, InNamespace> namespaces;

  /// Takes an object of any kind; most have nothing to tell.
  Result<void> add(const manifest::Value& root, const api::Origin& origin);
};

}  // namespace vmfit::why
