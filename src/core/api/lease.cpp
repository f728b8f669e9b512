#include "core/api/lease.h"

#include "core/manifest/json.h"

namespace vmfit::api {

bool Lease::isLive(Timestamp now) const {
  return !holder.empty() && (seenToChange || (renewed && std::chrono::abs(now - *renewed) <= duration));
}

Lease readLease(const Field& object) {
  const Field spec = object["spec"];
  return {.holder = spec["holderIdentity"].string(),
          .renewed = parseTimestamp(spec["renewTime"].text()),
          .duration = std::chrono::seconds(spec["leaseDurationSeconds"].count(INT32_MAX).value_or(0)),
          .acquireTime = spec["acquireTime"].string(),
          .transitions = spec["leaseTransitions"].count(INT32_MAX).value_or(0),
          .version = object["metadata"]["resourceVersion"].string()};
}

std::string toJson(const Lease& lease, std::string_view name, std::string_view renewTime) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", "coordination.k8s.io/v1").member("kind", "Lease");
  json.key("metadata").beginObject().member("name", name).member("resourceVersion", lease.version);
  json.endObject().key("spec").beginObject().member("holderIdentity", lease.holder);
  json.member("leaseDurationSeconds", lease.duration.count()).member("leaseTransitions", lease.transitions);
  json.member("acquireTime", lease.acquireTime).member("renewTime", renewTime).endObject().endObject();
  return text;
}

}  // namespace vmfit::api
