#pragma once

#include <functional>
#include <map>

#include "core/sizing/missing_overhead.h"
#include "io/kube/client.h"

namespace vmfit::daemon {

/// By VMI.
using MissingOverhead = std::map<api::ObjectRef, Bytes>;
using DueOverheadOf =
    std::function<std::optional<sizing::DueOverhead>(const api::VmiSpec&, std::string_view ns)>;

/// The VMs that run without overhead that vmfit was to add. Lists launchers only if some VMI is due any.
kube::Reply<MissingOverhead> findMissingOverhead(kube::Client& client, const DueOverheadOf& dueOf,
                                                 const std::stop_token& stop = {});

}  // namespace vmfit::daemon
