#include "cli/daemon.h"

#include "cli/output.h"
#include "serve/log.h"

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

int statusOf(const Result<void>& result) {
  if (!result) printError(result.error().message);
  return result ? Fine : Failed;
}

}  // namespace vmfit::cli
