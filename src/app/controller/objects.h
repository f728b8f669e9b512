#pragma once

#include <optional>

#include "app/controller/vm_index.h"
#include "core/resize/planner.h"
#include "io/kube/client.h"

// Reads and writes the objects of one VM. Each write fails if its object has changed since it was read, and
// else puts the result into `observed`.
namespace vmfit::controller {

/// Nothing if there is no such VMI. An object of `kept`, which may be null, is not read again if it has the
/// version that its watch brought last.
kube::Reply<std::optional<resize::Observed>> observe(kube::Client& client, const Key& key,
                                                     const VmIndex::Versions& watched,
                                                     const resize::Observed* kept,
                                                     const std::stop_token& stop);

/// Why a pod's resize cannot be had. Nothing for an error that may pass.
std::optional<std::string> resizeRefusalIn(const kube::ApiError& error);

/// A refusal is no failure: its reason goes into `refusal`.
kube::Reply<void> resizeContainer(kube::Client& client, resize::Observed& observed, std::string_view podName,
                                  std::string_view container, const api::Resources& resources,
                                  std::optional<std::string>& refusal, const std::stop_token& stop);

kube::Reply<void> write(kube::Client& client, resize::Observed& observed, const resize::ResizeStep& step,
                        const std::stop_token& stop);

}  // namespace vmfit::controller
