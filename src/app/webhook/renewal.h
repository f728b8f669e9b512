#pragma once

#include <optional>
#include <string>

#include "io/daemon/certificate.h"

namespace vmfit::webhook {

struct Certificate {
  daemon::KeyPair pair;
  daemon::Validity validity;
};

/// The self-issued certificates that all replicas share. The API server trusts both, and a new one is
/// served only well after it was issued, so that replicas need not agree on the moment of any step.
struct Keyring {
  std::optional<Certificate> newest;
  std::optional<Certificate> previous;

  /// When neither is valid now, or the one that is has had two thirds of its life.
  bool needsRenewal(kube::Time now) const;
  void renew(Certificate fresh, kube::Time now);

  /// What the API server must trust, in PEM.
  std::string bundle() const;
  /// The previous one, until half of its remaining time has passed and the bundle is `published`.
  /// There must be a newest.
  const Certificate& serving(kube::Time now, bool published) const;
};

/// Begins a little in the past, for API servers whose clocks are behind.
daemon::Validity validityFrom(kube::Time now, std::chrono::milliseconds lifetime);

}  // namespace vmfit::webhook
