#pragma once

#include "model/meta.h"
#include "model/resources.h"

namespace vmfit::model {

struct Node {
  Meta meta;
  ResourceList allocatable;  ///< The capacity where that is absent, as the API server defaults it.
  bool unschedulable = false;
};

Node readNode(const Field& object);

}  // namespace vmfit::model
