#include "app/webhook/renewal.h"

#include <algorithm>

namespace vmfit::webhook {
namespace {

bool isValid(const std::optional<Certificate>& certificate, kube::Time now) {
  return certificate && certificate->validity.from <= now && now < certificate->validity.until;
}

}  // namespace

bool Keyring::needsRenewal(kube::Time now) const {
  // A replica whose clock is wrong issues certificates of another time. Each replica goes by the one of its
  // own time, so that two of them do not replace each other's without end.
  const std::optional<Certificate>& current = newest && !isValid(newest, now) ? previous : newest;
  if (!isValid(current, now)) return true;
  const auto [from, until] = current->validity;
  return now >= until - (until - from) / 3;
}

void Keyring::renew(Certificate fresh, kube::Time now) {
  if (newest && (isValid(newest, now) || !isValid(previous, now))) previous = std::move(newest);
  if (previous && previous->validity.until <= now) previous.reset();
  newest = std::move(fresh);
}

std::string Keyring::bundle() const {
  return (newest ? newest->pair.certificate : "") + (previous ? previous->pair.certificate : "");
}

const Certificate& Keyring::serving(kube::Time now, bool published) const {
  if (!isValid(previous, now)) return *newest;
  if (!isValid(newest, now)) return *previous;
  // The previous one leaves the bundle at the next renewal, which is near if the lifetime was shortened.
  const auto [from, until] = newest->validity;
  const kube::Time handover = from + std::min(previous->validity.until - from, (until - from) / 3) / 2;
  return published && now >= handover ? *newest : *previous;
}

daemon::Validity validityFrom(kube::Time now, std::chrono::milliseconds lifetime) {
  const kube::Time from = now - std::min<std::chrono::milliseconds>(lifetime / 20, std::chrono::hours(1));
  return {from, from + lifetime};
}

}  // namespace vmfit::webhook
