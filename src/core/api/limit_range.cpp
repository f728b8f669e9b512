#include "core/api/limit_range.h"

#include "core/api/field.h"

namespace vmfit::api {
namespace {

ResourceList readBounds(const Field& map) {
  map.watchSpelling({kCpu, kMemory, kEphemeralStorage, "storage"});
  return readResourceList(map).roundedUpToMilli();
}

LimitRange::Item readItem(const Field& field, LimitRange::Type type) {
  LimitRange::Item item{.type = type,
                        .min = readBounds(field["min"]),
                        .max = readBounds(field["max"]),
                        .maxRatio = readBounds(field["maxLimitRequestRatio"]),
                        .line = field.line()};
  for (const auto& [name, ratio] : item.maxRatio) {
    if (ratio < Quantity::of(1)) field["maxLimitRequestRatio"][name].reject("a ratio must be at least 1");
  }
  for (const auto& [name, least] : item.min) {
    const auto most = item.max.get(name);
    if (most && least > *most)
      field["min"][name].reject(fmt::format("{} is above the max, {}", least, *most));
  }
  if (type == LimitRange::Type::Pod) return item;

  // The API server defaults the defaults: a lone max becomes every bare container's limit and request.
  item.defaultLimit = readBounds(field["default"]);
  item.defaultLimit.fillFrom(item.max);
  item.defaultRequest = readBounds(field["defaultRequest"]);
  item.defaultRequest.fillFrom(item.defaultLimit);
  item.defaultRequest.fillFrom(item.min);
  return item;
}

}  // namespace

LimitRange readLimitRange(const Field& object) {
  const Field spec = object["spec"];
  spec.allowOnly({"limits"});
  LimitRange range;
  for (const Field item : spec["limits"].items()) {
    item.allowOnly({"type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio"});
    const Field type = item.required("type");
    if (type.text().find('/') != std::string_view::npos) continue;  // an extension's, as openshift.io/Image
    const auto known = type.oneOf({"Container", "Pod", "PersistentVolumeClaim"});
    if (known && *known < 2) range.items.push_back(readItem(item, static_cast<LimitRange::Type>(*known)));
  }
  return range;
}

}  // namespace vmfit::api
