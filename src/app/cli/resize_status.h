#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "core/resize/planner.h"
#include "io/input/loaded_input.h"

namespace vmfit::cli {

/// What the status of the VMs and VMIs in files says, for a dry run that has no cluster to ask.
class StatusInFiles {
 public:
  /// An ObjectReader.
  Result<void> add(const manifest::Value& object, const api::Origin& origin);

  /// Nothing for a VM that is stopped. Where the files do not tell, the input gains an assumption.
  Result<std::optional<resize::Observed>> running(const api::Workload& workload,
                                                  input::LoadedInput& loaded) const;

 private:
  struct Status {
    std::optional<api::Machine> machine;
    std::optional<api::Instance> vmi;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Status> statuses_;  ///< By namespace and name.
};

}  // namespace vmfit::cli
