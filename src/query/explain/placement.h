#pragma once

#include "core/manifest/json.h"
#include "core/sizing/placement.h"

namespace vmfit::explain {

/// The member `placement`, in the shape of a pod's own fields.
void writePlacement(manifest::JsonWriter& out, const sizing::Placement& placement);

/// One phrase for each thing that the pod demands of a node.
std::vector<std::string> demandsOf(const sizing::Placement& placement);

}  // namespace vmfit::explain
