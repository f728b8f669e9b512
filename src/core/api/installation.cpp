#include "core/api/installation.h"

#include <algorithm>

#include "core/api/field.h"
#include "core/base/text.h"

namespace vmfit::api {

bool Installation::runsOn(std::string_view architecture) const {
  return architectures.empty() || architecture.empty() ||
         std::ranges::find(architectures, lowercase(architecture)) != architectures.end();
}

std::vector<std::string> parseArchitectures(std::string_view list) {
  const auto words = wordsOf(list);
  return {words.begin(), words.end()};
}

Result<std::optional<Bytes>> parseTenantOverheadCap(std::string_view text) {
  if (text.empty() || text == "allow") return std::nullopt;
  if (text == "forbid") return Bytes(0);
  const auto cap = Quantity::parse(text);
  if (!cap || cap->isNegative()) return fail("\"{}\" is not allow, forbid or a quantity such as 2Gi", text);
  return cap->bytes();
}

Result<InPlace> parseInPlace(std::string_view list) {
  InPlace inPlace;
  for (const std::string_view word : wordsOf(list)) {
    if (word == "vfio-memory") continue;  // saved contexts hold it, and "guest" includes it
    bool* part = word == "overhead" ? &inPlace.overhead
                 : word == "guest"  ? &inPlace.guest
                 : word == "shrink" ? &inPlace.shrink
                                    : nullptr;
    if (!part) return fail("\"{}\" is not overhead, guest or shrink", word);
    *part = true;
  }
  return inPlace;
}

bool isInstallation(const Field& webhookConfiguration) {
  return webhookConfiguration["metadata"]["labels"]["app.kubernetes.io/name"].text() == "vmfit";
}

Installation readInstallation(const Field& webhookConfiguration) {
  const Field annotations = webhookConfiguration["metadata"]["annotations"];
  const Field tenantOverhead = annotations["vmfit.io/tenant-overhead"];
  const auto cap = parseTenantOverheadCap(tenantOverhead.text());
  if (!cap) tenantOverhead.reject(cap.error().message);
  const Field inPlaceList = annotations["vmfit.io/in-place"];
  const auto inPlace = parseInPlace(inPlaceList.text());
  if (!inPlace) inPlaceList.reject(inPlace.error().message);
  Selector namespaces;
  if (const auto webhooks = webhookConfiguration["webhooks"].items(); !webhooks.empty())
    namespaces = readSelector((*webhooks.begin())["namespaceSelector"]);  // The chart gives all the same.
  return {.agent = annotations["vmfit.io/agent"].oneOf({"false", "true"}) == 1U,
          .fitsHelpers = annotations["vmfit.io/fit-helpers"].oneOf({"false", "true"}) != 0U,
          .tenantOverheadCap = cap.value_or(std::nullopt),
          .inPlace = inPlace.value_or(InPlace()),
          .namespaces = std::move(namespaces),
          .architectures = parseArchitectures(annotations["vmfit.io/architectures"].text())};
}

}  // namespace vmfit::api
