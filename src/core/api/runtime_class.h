#pragma once

#include <string>

#include "core/api/meta.h"
#include "core/api/resources.h"
#include "core/api/scheduling.h"

namespace vmfit::api {

struct RuntimeClass {
  Meta meta;
  std::string handler;
  ResourceList overhead;  ///< `overhead.podFixed`.
  Labels nodeSelector;    ///< `scheduling.nodeSelector`.
  std::vector<Toleration> tolerations;
};

RuntimeClass readRuntimeClass(const Field& object);

}  // namespace vmfit::api
