#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/kube/config.h"
#include "io/kube/encoding.h"

namespace vmfit::kube {

/// What one request presents and trusts. Certificates and keys are PEM.
struct Credentials {
  std::string authority;
  std::string token;
  std::string certificate;
  std::string key;
  Time renewAt = Time::max();
};

/// Reads files and runs the exec plugin, when first asked and again when their results grow old.
class CredentialSource {
 public:
  explicit CredentialSource(Config config) : config_(std::move(config)) {}

  Result<std::shared_ptr<const Credentials>> current(Time now, const std::stop_token& stop = {});
  /// After a 401. Of several threads that were refused the same credentials, one renews them.
  void refused(const std::shared_ptr<const Credentials>& credentials);

 private:
  const Config config_;
  std::mutex mutex_;
  std::shared_ptr<const Credentials> current_;
};

}  // namespace vmfit::kube
