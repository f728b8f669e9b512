#include "core/api/object_times.h"

#include <algorithm>

namespace vmfit::api {
namespace {

std::int64_t unixSecondsIn(const manifest::Value* object, std::string_view key) {
  const auto time = object ? parseTimestamp(object->stringAt(key)) : std::nullopt;
  return time.value_or(Timestamp()).time_since_epoch().count();
}

}  // namespace

std::optional<Timestamp> readTimestamp(const Field& field) {
  if (!field.present()) return std::nullopt;
  const std::optional<Timestamp> time = parseTimestamp(field.text());
  if (!time) field.reject("not an RFC 3339 time");
  return time;
}

std::int64_t creationTimeOf(const Field& object) {
  return unixSecondsIn(object["metadata"].node(), "creationTimestamp");
}

std::int64_t specTimeOf(const Field& object) {
  std::int64_t latest = creationTimeOf(object);
  for (const Field entry : object["metadata"]["managedFields"].items()) {
    if (entry["fieldsV1"]["f:spec"].present()) latest = std::max(latest, unixSecondsIn(entry.node(), "time"));
  }
  // An edit that only removes a field leaves no time.
  const bool edited = object["metadata"]["generation"].count(INT64_MAX).value_or(1) > 1;
  return edited && latest == creationTimeOf(object) ? INT64_MAX : latest;
}

}  // namespace vmfit::api
