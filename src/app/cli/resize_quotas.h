#pragma once

#include "core/resize/forecast.h"
#include "io/kube/client.h"

namespace vmfit::cli {

/// Turns the forecast into a refusal if a quota of OpenShift or AAQ has no room for it. A kind of quota that
/// this user may not read becomes an assumption.
Result<void> applyExternalQuotas(kube::Client& client, const resize::Observed& running,
                                 resize::Forecast& forecast, std::vector<std::string>& assumptions);

}  // namespace vmfit::cli
