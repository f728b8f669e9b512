#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "io/daemon/tls_identity.h"
#include "io/kube/client.h"

namespace vmfit::webhook {

/// Either the two files, or a Secret in which replicas share the certificates that they issue.
struct CertificateOptions {
  std::string certificateFile;
  std::string keyFile;

  std::string secret;  ///< In the client's namespace. It must exist, and may be empty.
  std::vector<std::string> hosts;
  kube::Duration lifetime = std::chrono::days(90);
};

Result<daemon::KeyPair> readCertificateFiles(const CertificateOptions& options);

/// Until it is told to stop, reloads the files, or issues and renews certificates and gives them
/// to the two webhook configurations named "vmfit" to trust. A failure is logged and
/// tried again, and the certificate in use stays.
void keepCertificate(const CertificateOptions& options, kube::Client& client, daemon::TlsIdentity& identity,
                     const std::stop_token& stop);

}  // namespace vmfit::webhook
