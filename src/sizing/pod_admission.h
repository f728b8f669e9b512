#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/ledger.h"
#include "model/pod.h"
#include "sizing/environment.h"

namespace vmfit::sizing {

/// What the webhook does to one of KubeVirt's or CDI's pods, which has the API server's defaults.
/// `ledger` holds what a launcher is still owed. Returns why helper containers cannot be made to fit.
std::vector<std::string> amendPod(model::PodSpec& pod, const model::Ledger& ledger, std::string_view ns,
                                  const Environment& env);

/// Takes a rendered pod through admission, vmfit's included, to the form that the API server stores.
/// Returns what had to be assumed.
std::vector<std::string> admitPod(model::PodSpec& pod, const model::Ledger& ledger, std::string_view ns,
                                  const Environment& env);

}  // namespace vmfit::sizing
