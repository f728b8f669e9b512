#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/workload.h"
#include "core/sizing/environment.h"

namespace vmfit::sizing {

/// Why virt-handler sets a VMI's condition LiveMigratable to false.
struct MigrationObstacle {
  std::string cause;  ///< "it has a GPU".
  std::string fix;    ///< Empty where only giving up the feature would help.
  int line = 0;
};

/// `vmi` is that of `vm`, with its defaults. The cluster's own condition wins over what the spec suggests.
std::optional<MigrationObstacle> migrationObstacleOf(const api::Vm& vm, const api::VmiSpec& vmi,
                                                     std::string_view ns, const Environment& env);

/// Whether a GPU or a host device keeps it on its node.
bool passthroughForbidsMigration(const api::VmiSpec& vmi, const Environment& env);

/// What a VM that seems able to migrate is taken to have, for want of the objects that would tell.
std::vector<std::string> migrationAssumptions(const api::Vm& vm, std::string_view ns, const Environment& env);

}  // namespace vmfit::sizing
