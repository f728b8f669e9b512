#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/object.h"
#include "core/api/running.h"

// What Events, and the status of objects, say has happened.
namespace vmfit::api {

/// What a component has reported of an object: an Event, or a part of its status that shows a problem.
struct Report {
  ObjectRef about;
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

/// Of a VM, a VMI, a migration or a pod.
struct ObjectStatus {
  ObjectRef ref;
  std::string phase;  ///< For a VM, its `printableStatus`.
  std::optional<Timestamp> created;
  std::vector<Report> reports;
  std::string vmi;  ///< That a pod belongs to, or a migration moves.

  std::optional<Instance> instance;
  std::optional<Timestamp> runningSince;  ///< Of a VMI.
  std::optional<Launcher> pod;
  bool migrationTarget = false;  ///< Of a pod.
};

/// Of either API group.
Report readEvent(const Field& event, const Origin& origin);
ObjectStatus readObjectStatus(const Field& object, const Origin& origin);

}  // namespace vmfit::api
