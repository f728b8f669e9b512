#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/api/running.h"
#include "core/api/webhook_configuration.h"

// The patches that the daemons send. One that names a version fails if its object has changed since.
namespace vmfit::api {

/// Null removes an entry.
using StringEdits = std::map<std::string, std::optional<std::string>, std::less<>>;

/// A merge patch.
std::string annotationsPatch(std::string_view version, const StringEdits& annotations);
/// A merge patch of a Secret. The values are in base64.
std::string secretDataPatch(std::string_view version, const StringEdits& data);

/// A strategic merge patch for the `resize` subresource, which names the pod's version.
std::string containerResourcesPatch(const Launcher& pod, std::string_view container,
                                    const Resources& resources);

/// A JSON Patch of a VMI, which fails unless it has this hold.
std::string holdRemovalPatch(Hold hold);
/// A JSON Patch of a RescueRequest, which fails unless it is about this pod.
std::string shortagesRemovalPatch(std::string_view podUid);
/// A JSON Patch that names `before`'s version and gives its webhooks the paths and bundles of `after`'s.
/// Nothing if they have those already.
std::optional<std::string> clientConfigPatch(const WebhookConfiguration& before,
                                             const WebhookConfiguration& after);

/// The JSON of an object as a write to its `scale` subresource would leave it.
std::string withReplicas(const manifest::Value& object, std::int64_t replicas);

}  // namespace vmfit::api
