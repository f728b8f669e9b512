#pragma once

#include <string>
#include <vector>

#include "core/base/amount.h"
#include "io/kube/client.h"

namespace vmfit::controller {

/// A running VM that asks for less memory than it has, and that KubeVirt would give it at once if it could.
struct WithheldShrink {
  std::string vm;  ///< "NAMESPACE/NAME".
  Bytes has;
  Bytes asked;
  std::string refusal;  ///< Why vmfit has not shrunk it; empty if it has not yet decided.
};

Result<std::vector<WithheldShrink>> findWithheldShrinks(kube::Client& client);

}  // namespace vmfit::controller
