#pragma once

#include <string>
#include <vector>

#include "core/api/field.h"
#include "core/api/installation.h"

namespace vmfit::api {

struct Webhook {
  std::string name;
  std::string host;  ///< What its certificate must be for.
  std::string path;
  std::string caBundle;  ///< In base64.
  bool failsOpen = false;
  bool reinvoked = false;
  bool takesPods = false;
  bool takesVmis = false;
  bool takesVmiUpdates = false;
  bool takesVms = false;
  bool takesScaling = false;
  Selector namespaces;
  std::string serviceNamespace;  ///< Empty for one that is called by URL.
  std::string origin;            ///< What the URL has before the path; empty for a Service.
};

/// A mutating or a validating one.
struct WebhookConfiguration {
  std::string name;
  bool ours = false;
  std::string version;
  Result<Installation> settings;  ///< Of vmfit's mutating one.
  std::vector<Webhook> webhooks;
  std::string resourceVersion;

  bool selectsNamespaces() const;
  /// Whether all its webhooks are called for a namespace with these labels.
  bool serves(const Labels& ns) const;
};

WebhookConfiguration readWebhookConfiguration(const Field& object);

/// The name of the policy that a ValidatingAdmissionPolicyBinding enforces; empty if it only warns or audits.
std::string readEnforcedPolicy(const Field& binding);

}  // namespace vmfit::api
