#include "io/kube/lease.h"

#include <algorithm>
#include <array>
#include <random>

#include <unistd.h>

#include "io/kube/encoding.h"

namespace vmfit::kube {
namespace {

/// The pod's name, and something to tell two processes of one pod apart.
std::string newIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

/// As in client-go's resourcelock, one request that hangs must leave time for another before the lead ends.
Config withShortTimeout(Config config, std::chrono::seconds lease) {
  config.requestTimeout = std::max<Duration>(Duration(lease) / 3, std::chrono::seconds(2));
  return config;
}

/// A field that makes no sense must not keep the Lease from being taken.
api::Lease leaseIn(const manifest::Value& object) {
  api::Reading reading{object};
  return api::readLease(api::Field(reading));
}

}  // namespace

LeaseCandidate::LeaseCandidate(const Client& client, std::string ns, std::string name,
                               std::chrono::seconds duration)
    : client_(withShortTimeout(client.config(), duration)),
      address_{kLeases, std::move(ns), std::move(name)},
      duration_(duration),
      identity_(newIdentity()) {}

Reply<void> LeaseCandidate::write(const api::Lease& lease) {
  const std::string json = toJson(lease, address_.name, toMicroTimestamp(std::chrono::system_clock::now()));
  const auto written =
      lease.version.empty() ? client_.create(kLeases, address_.ns, json) : client_.update(address_, json);
  if (!written) return tl::unexpected(written.error());
  seen_ = leaseIn(written->root());
  seenAt_ = Clock::now();
  return {};
}

Reply<void> LeaseCandidate::campaign() {
  const Clock::time_point start = Clock::now();
  const auto claim = [&] {
    api::Lease next = seen_;
    if (next.holder != identity_) {
      if (!next.version.empty())
        next.transitions = next.transitions % INT32_MAX + 1;  // the field has 32 bits
      next.acquireTime = toMicroTimestamp(std::chrono::system_clock::now());
    }
    next.holder = identity_;
    next.duration = duration_;
    return write(next).map([&] { leadsUntil_ = start + std::chrono::milliseconds(duration_) * 2 / 3; });
  };
  if (leads() && claim()) return {};

  const auto lease = client_.get(address_);
  if (!lease && !lease.error().isNotFound()) return tl::unexpected(lease.error());
  if (!lease) {
    seen_ = {};
  } else if (api::Lease now = leaseIn(lease->root()); now.version != seen_.version) {
    seen_ = std::move(now);
    seenAt_ = Clock::now();
  }
  // By this process's own clock: another's may be set differently.
  if (!seen_.holder.empty() && seen_.holder != identity_ && Clock::now() < seenAt_ + seen_.duration) {
    leadsUntil_ = Clock::time_point();
    return {};
  }
  const Reply<void> claimed = claim();
  return !claimed && claimed.error().isConflict() ? Reply<void>() : claimed;
}

void LeaseCandidate::resign() {
  if (Clock::now() >= leadsUntil_.exchange({})) return;
  api::Lease next = seen_;
  next.holder.clear();
  next.duration = std::chrono::seconds(1);
  std::ignore = write(next);  // else it runs out
}

LeaseObserver::LeaseObserver(Client& client, const std::string& ns, const std::string& name,
                             const WatchOptions& options)
    : watch_(client, {.resource = kLeases, .ns = ns, .fieldSelector = "metadata.name=" + name},
             {.listed = [this](const manifest::Value& lease) { observe(lease, false); },
              .changed = [this](const manifest::Value& lease) { observe(lease, true); },
              .stateChanged =
                  [this](WatchState /*unused*/, std::string_view /*unused*/) {
                    watchedSince_ = std::chrono::steady_clock::now();
                  }},
             options) {}

bool LeaseObserver::isAbandoned() const {
  // After an outage of the API server, a leader gets the time to come back.
  const auto since = std::max(heldUntil_.load(), watchedSince_.load() + duration_.load());
  return isCurrent(watch_.state()) && std::chrono::steady_clock::now() > since + duration_.load();
}

void LeaseObserver::observe(const manifest::Value& object, bool renewedJustNow) {
  const api::Lease lease = leaseIn(object);
  if (lease.holder.empty()) return;
  duration_ = lease.duration;
  std::chrono::nanoseconds left = lease.duration;
  if (!renewedJustNow) {
    // Until the next renewal there is only the holder's clock to go by.
    if (!lease.renewed) return;
    const Time renewed = fromUnixSeconds(lease.renewed->time_since_epoch().count());
    left -= std::clamp<std::chrono::nanoseconds>(std::chrono::system_clock::now() - renewed, {}, left);
  }
  heldUntil_ = std::max(heldUntil_.load(), std::chrono::steady_clock::now() + left);
}

}  // namespace vmfit::kube
