#include "core/sizing/drift.h"

namespace vmfit::sizing {
namespace {

using api::Resources;

void compare(const std::string& container, const Resources& predicted, const Resources& actual,
             std::vector<Drift>& drift) {
  for (const auto& [label, list] :
       {std::pair{"requests", &Resources::requests}, std::pair{"limits", &Resources::limits}}) {
    api::ResourceList either = predicted.*list;
    either.fillFrom(actual.*list);
    for (const auto& [name, unused] : either) {
      const auto expected = (predicted.*list).get(name);
      const auto found = (actual.*list).get(name);
      if (expected == found || api::isExtendedResource(name)) continue;
      drift.push_back({container, fmt::format("{}.{}", label, name), expected, found});
    }
  }
}

}  // namespace

std::vector<Drift> driftOf(const api::PodSpec& predicted, const api::PodSpec& actual) {
  std::vector<Drift> drift;
  for (const auto& container : predicted.containers) {
    const auto* found = actual.find(container.name);
    if (!found && container.role == api::Container::Role::Init) continue;
    compare(container.name, container.resources, found ? found->resources : Resources(), drift);
  }
  for (const auto& container : actual.containers) {
    if (!predicted.find(container.name)) compare(container.name, {}, container.resources, drift);
  }
  return drift;
}

}  // namespace vmfit::sizing
