#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/api/kill_record.h"
#include "core/api/status.h"

namespace vmfit::why {

using api::ObjectStatus;
using api::Report;

/// What has happened, where a Context is what is set up.
struct Evidence {
  struct InNamespace {
    std::vector<ObjectStatus> statuses;
    std::vector<Report> events;
    std::vector<api::KillRecord> kills;
    std::vector<api::Record> resizes;
  };

  std::map<std::string, InNamespace> namespaces;

  /// Takes an object of any kind, and ignores those that are no evidence.
  Result<void> add(const manifest::Value& root, const api::Origin& origin);
};

}  // namespace vmfit::why
