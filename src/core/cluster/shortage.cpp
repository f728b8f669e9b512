#include "core/cluster/shortage.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::cluster {
namespace {

std::string describeOne(const Shortage& shortage) {
  const auto shown = [&](const Quantity& amount) { return api::describeAmount(shortage.resource, amount); };
  const std::string needed = shown(shortage.requested);
  const std::string free = shown(std::max(shortage.capacity - shortage.used, Quantity()));
  const std::string text =
      shortage.used.isZero()
          ? fmt::format("{} needs {}; only {} is available", shortage.resource, needed, free)
          : fmt::format("{} needs {} more; {} of {} is free", shortage.resource, needed, free,
                        shown(shortage.capacity));
  // Rounded, the two can look the same.
  return needed == free ? fmt::format("{}, which is {} too little", text, shown(shortage.missing())) : text;
}

}  // namespace

api::ResourceList times(const api::ResourceList& list, std::int64_t factor) {
  api::ResourceList product;
  for (const auto& [name, quantity] : list) product.set(name, quantity * factor);
  return product;
}

Shortages shortagesOf(const api::ResourceList& capacity, const api::ResourceList& used,
                      const api::ResourceList& increase) {
  Shortages shortages;
  for (const auto& [resource, most] : capacity) {
    const Quantity requested = increase.getOrZero(resource);
    const Quantity taken = used.getOrZero(resource);
    if (requested > Quantity() && requested > most - taken)
      shortages.push_back({resource, requested, taken, most});
  }
  return shortages;
}

std::string describe(std::span<const Shortage> shortages) {
  std::vector<std::string> parts;
  std::ranges::transform(shortages, std::back_inserter(parts), describeOne);
  return joined(parts, ", and ");
}

}  // namespace vmfit::cluster
