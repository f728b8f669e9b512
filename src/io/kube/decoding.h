#pragma once

#include <string_view>

#include "core/manifest/document.h"

namespace vmfit::kube {

/// For JSON that holds the API server's objects. It lets them nest 10,000 levels deep, in `managedFields` for
/// one, and a single such object must not make a list, a watch or a review unreadable. So a list or map
/// below `manifest::kMostDepth`, where vmfit reads nothing, becomes null.
Result<manifest::Document> decodeObjects(std::string_view json, const manifest::ParseOptions& limits = {});

}  // namespace vmfit::kube
