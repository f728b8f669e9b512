#pragma once

#include "core/sizing/kata/remedies.h"

namespace vmfit::sizing {

/// From a pod as written to the pod as stored, with its guest. For a pod whose class `isKata`. The class
/// need not be in the context. With `options.webhookInstalled`, it is the pod after the webhook.
Result<KataSizing> sizeKataPod(api::PodSpec pod, const api::Labels& annotations, const KataContext& context,
                               const KataOptions& options);

}  // namespace vmfit::sizing
