#pragma once

#include <string>

#include "app/webhook/certificates.h"
#include "core/admission/admission.h"
#include "io/kube/watch.h"

namespace vmfit::webhook {

struct Options {
  std::string listen = ":8443";
  std::string statusListen = ":8080";
  CertificateOptions certificate;
  admission::AdmissionSettings settings;
  kube::WatchOptions watch;
  api::Selector namespaces;  ///< Those that the API server calls it for.
  kube::Duration auditInterval = std::chrono::minutes(10);
  std::string metricsTokenFile;  ///< Only a scrape with this token is told the names of VMs.
  /// How long to go on serving after SIGTERM, while the Service forgets this replica.
  kube::Duration drain = std::chrono::seconds(5);
};

/// Serves until SIGTERM or SIGINT. Fails only where it cannot start; an API server that is out of reach
/// is waited for.
Result<void> run(const Options& options, kube::Config config);

}  // namespace vmfit::webhook
