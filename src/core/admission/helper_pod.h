#pragma once

#include <optional>
#include <span>

#include "core/api/admission_patches.h"
#include "core/sizing/kubernetes/helper_fit.h"

namespace vmfit::admission {

/// By the labels of KubeVirt and CDI. Anyone may wear them: fitting gives only what could be asked for.
std::optional<sizing::HelperPod> helperPodOf(const api::Labels& labels);

/// Fits the helpers of a pod that is being created, as it reached the webhook, and writes the changes.
Result<sizing::HelperFit> patchHelpers(api::JsonPatch& patch, const api::PodSpec& pod, sizing::HelperPod kind,
                                       std::span<const api::LimitRange> ranges);

}  // namespace vmfit::admission
