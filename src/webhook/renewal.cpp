#include "webhook/renewal.h"

#include <algorithm>

namespace vmfit::webhook {

bool Keyring::needsRenewal(kube::Time now) const {
  return !newest || now >= newest->validity.until - (newest->validity.until - newest->validity.from) / 3;
}

void Keyring::renew(Certificate fresh, kube::Time now) {
  if (newest) previous = std::move(newest);
  if (previous && previous->validity.until <= now) previous.reset();
  newest = std::move(fresh);
}

std::string Keyring::bundle() const {
  return (newest ? newest->pair.certificate : "") + (previous ? previous->pair.certificate : "");
}

const Certificate& Keyring::serving(kube::Time now, bool published) const {
  if (!previous || previous->validity.until <= now) return *newest;
  // The previous one leaves the bundle at the next renewal, which is near if the lifetime was shortened.
  const auto [from, until] = newest->validity;
  const kube::Time handover = from + std::min(previous->validity.until - from, (until - from) / 3) / 2;
  return published && now >= handover ? *newest : *previous;
}

serve::Validity validityFrom(kube::Time now, std::chrono::milliseconds lifetime) {
  const kube::Time from = now - std::min<std::chrono::milliseconds>(lifetime / 20, std::chrono::hours(1));
  return {from, from + lifetime};
}

}  // namespace vmfit::webhook
