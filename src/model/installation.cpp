#include "model/installation.h"

#include "model/field.h"

namespace vmfit::model {

Result<std::optional<Bytes>> parseTenantOverheadCap(std::string_view text) {
  if (text.empty() || text == "allow") return std::nullopt;
  if (text == "forbid") return Bytes(0);
  const auto cap = Quantity::parse(text);
  if (!cap || cap->isNegative()) return fail("\"{}\" is not allow, forbid or a quantity such as 2Gi", text);
  return cap->bytes();
}

bool isInstallation(const Field& webhookConfiguration) {
  return webhookConfiguration["metadata"]["labels"]["app.kubernetes.io/name"].text() == "vmfit";
}

Installation readInstallation(const Field& webhookConfiguration) {
  const Field annotations = webhookConfiguration["metadata"]["annotations"];
  const Field tenantOverhead = annotations["vmfit.io/tenant-overhead"];
  const auto cap = parseTenantOverheadCap(tenantOverhead.text());
  if (!cap) tenantOverhead.reject(cap.error().message);
  return {.agent = annotations["vmfit.io/agent"].oneOf({"false", "true"}) == 1U,
          .fitsHelpers = annotations["vmfit.io/fit-helpers"].oneOf({"false", "true"}) != 0U,
          .tenantOverheadCap = cap.value_or(std::nullopt)};
}

}  // namespace vmfit::model
