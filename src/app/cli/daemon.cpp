#include "app/cli/daemon.h"

#include "core/api/field.h"
#include "core/base/quantity.h"
#include "core/manifest/document.h"
#include "io/console/output.h"
#include "io/daemon/log.h"

namespace vmfit::cli {

Flag logLevelFlag(std::string& target) {
  return {"--log-level",
          &target,
          "debug, info (the default), warning or error",
          "LEVEL",
          {daemon::kLevelNames.begin(), daemon::kLevelNames.end()}};
}

Flag InstallationFlags::inPlaceFlag() {
  return {"--in-place", &inPlace, "Any of overhead,guest,shrink", "LIST"};
}

Flag InstallationFlags::tenantOverheadFlag() {
  return {"--tenant-overhead", &tenantOverhead, "allow (the default), forbid, or a cap such as 2Gi", "RULE"};
}

Flag InstallationFlags::namespaceSelectorFlag() {
  return {"--namespace-selector", &namespaceSelector, "Of the webhook configurations (default: all)", "JSON"};
}

Flag InstallationFlags::architecturesFlag() {
  return {"--architectures", &architectures, "Those of vmfit's image (default: all)", "LIST"};
}

Result<void> InstallationFlags::readInto(api::Selector& namespaces) const {
  const auto read = manifest::parseJson(namespaceSelector).and_then([](const auto& json) {
    return api::readWith(api::readSelector, json.root());
  });
  if (!read) return fail("--namespace-selector: {}", read.error().message);
  namespaces = *read;
  return {};
}

Result<void> InstallationFlags::readInto(api::Installation& installation) const {
  const auto parts = api::parseInPlace(inPlace);
  if (!parts) return fail("--in-place: {}", parts.error().message);
  const auto cap = api::parseTenantOverheadCap(tenantOverhead);
  if (!cap) return fail("--tenant-overhead: {}", cap.error().message);
  installation.inPlace = *parts;
  installation.tenantOverheadCap = *cap;
  installation.architectures = api::parseArchitectures(architectures);
  return {};
}

Result<void> readSize(std::string_view flag, const std::string& text, Bytes& target) {
  if (text.empty()) return {};
  const Result<Quantity> size = Quantity::parse(text);
  if (!size) return fail("{}: {}", flag, size.error().message);
  if (*size < Quantity(1_Mi) || *size > Quantity(1024_Gi))
    return fail("{} must be between 1Mi and 1Ti", flag);
  target = size->bytes();
  return {};
}

int statusOf(const Result<void>& result) {
  if (!result) console::printError(result.error().message);
  return result ? Fine : Failed;
}

}  // namespace vmfit::cli
