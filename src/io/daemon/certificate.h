#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "io/kube/encoding.h"

namespace vmfit::daemon {

/// Both in PEM. The certificate may be followed by its issuers.
struct KeyPair {
  std::string certificate;
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

struct Validity {
  kube::Time from;
  kube::Time until;
};

/// A new P-256 key and a certificate that is good for serving under these DNS names or IP addresses, and
/// for nothing else. A client trusts it by having the certificate itself among its authorities.
Result<KeyPair> issueSelfSigned(std::span<const std::string> names, Validity validity);

/// Fails unless the certificate belongs to the key and covers all of `names`.
Result<Validity> inspect(const KeyPair& pair, std::span<const std::string> names = {});

}  // namespace vmfit::daemon
