#include "cli/daemon.h"

#include "cli/output.h"
#include "serve/log.h"
#include "units/quantity.h"

namespace vmfit::cli {

Flag logLevelFlag(std::string& target) {
  return {"--log-level",
          &target,
          "debug, info (the default), warning or error",
          "LEVEL",
          {serve::kLevelNames.begin(), serve::kLevelNames.end()}};
}

Flag inPlaceFlag(std::string& target) {
  return {"--in-place", &target, "Any of overhead,guest,shrink,vfio-memory", "LIST"};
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
  if (!result) printError(result.error().message);
  return result ? Fine : Failed;
}

}  // namespace vmfit::cli
