#include "whatif/context_slips.h"

#include <set>

#include "checks/rules.h"
#include "checks/slips.h"

namespace vmfit::whatif {

std::vector<checks::Finding> newContextFindings(std::span<const model::Inventory::ContextSlips> before,
                                                std::span<const model::Inventory::ContextSlips> after) {
  std::set<std::pair<model::ObjectRef, std::string>> known;
  for (const auto& [meta, slips] : before) {
    for (checks::Finding& each : checks::checkSlips(meta, slips))
      known.emplace(meta.ref, std::move(each.message));
  }
  std::vector<checks::Finding> gained;
  for (const auto& [meta, slips] : after) {
    for (checks::Finding& each : checks::checkSlips(meta, slips)) {
      if (each.severity == checks::Severity::Note || checks::silences(meta.annotations, each.rule)) continue;
      if (known.emplace(meta.ref, each.message).second) gained.push_back(std::move(each));
    }
  }
  return gained;
}

}  // namespace vmfit::whatif
