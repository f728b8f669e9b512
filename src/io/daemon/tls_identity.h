#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "io/daemon/certificate.h"

struct ssl_st;
struct ssl_ctx_st;

namespace vmfit::daemon {

/// The certificate that a server presents. Thread-safe; open connections are not disturbed by a change.
class TlsIdentity {
 public:
  /// False if it is the one in use already. After an error the earlier one stays.
  Result<bool> use(const KeyPair& pair);
  /// Empty until there is a certificate.
  std::optional<kube::Time> expiry() const;
  /// For one connection. Null until there is a certificate.
  std::shared_ptr<ssl_st> newSession() const;

 private:
  mutable std::mutex mutex_;
  KeyPair pair_;
  std::optional<kube::Time> expiry_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace vmfit::daemon
