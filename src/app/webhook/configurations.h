#pragma once

#include "core/api/patches.h"
#include "io/kube/typed_reads.h"

// The mutating and the validating webhook configuration that are named "vmfit".
namespace vmfit::webhook {

inline constexpr const char* kConfigurationName = "vmfit";

inline kube::Reply<api::WebhookConfiguration> getConfiguration(kube::Client& client,
                                                               const kube::Resource& resource,
                                                               const std::stop_token& stop) {
  return kube::parsed(client.get({resource, "", kConfigurationName}, stop), api::readWebhookConfiguration);
}

/// Writes only if they differ. Of two replicas that act at once, one gets a conflict.
inline kube::Reply<void> updateConfiguration(kube::Client& client, const kube::Resource& resource,
                                             const api::WebhookConfiguration& before,
                                             const api::WebhookConfiguration& after,
                                             const std::stop_token& stop) {
  const std::optional<std::string> patch = api::clientConfigPatch(before, after);
  if (!patch) return {};
  return client
      .patch({resource, "", kConfigurationName}, kube::PatchType::Json, *patch, kube::DryRun::No, stop)
      .map([](const manifest::Document&) {});
}

}  // namespace vmfit::webhook
