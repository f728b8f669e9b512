#pragma once

#include <map>
#include <string>

#include "io/kube/client.h"

// Gives VMs back to KubeVirt, by taking vmfit's hold off their VMIs. Anyone else's hold stays.
namespace vmfit::daemon {

/// Leaves the hold of a size that is half recorded, for KubeVirt would act on that.
kube::Reply<void> releaseHoldOf(kube::Client& client, const kube::Key& vmi, const std::stop_token& stop);

enum class HalfRecorded : std::uint8_t { Keep, Release };

/// Returns the outcome for each "NAMESPACE/NAME".
Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client, HalfRecorded halfRecorded,
                                                            const std::stop_token& stop = {});

/// Whether the API server says that this account may not patch VMIs. False if it does not answer.
bool isDeniedToReleaseHolds(kube::Client& client);

}  // namespace vmfit::daemon
