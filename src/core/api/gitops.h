#pragma once

#include <string>

#include "core/api/field.h"

namespace vmfit::api {

/// "Argo CD" or "Flux" for an object from a cluster that one of them keeps as it is in Git; else empty.
std::string gitOpsToolOf(const Field& object);

}  // namespace vmfit::api
