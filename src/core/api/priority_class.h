#pragma once

#include "core/api/meta.h"

namespace vmfit::api {

struct PriorityClass {
  Meta meta;
  bool globalDefault = false;
};

}  // namespace vmfit::api
