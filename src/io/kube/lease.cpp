#include "io/kube/lease.h"

#include <algorithm>
#include <array>
#include <random>

#include <unistd.h>

#include "core/api/field.h"
#include "core/manifest/json.h"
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
Config impatient(Config config, std::chrono::seconds lease) {
  config.requestTimeout = std::max<Duration>(Duration(lease) / 3, std::chrono::seconds(2));
  return config;
}

std::chrono::seconds durationOf(const api::Field& spec) {
  return std::chrono::seconds(spec["leaseDurationSeconds"].count(INT32_MAX).value_or(0));
}

}  // namespace

LeaseCandidate::LeaseCandidate(const Client& client, std::string ns, std::string name,
                               std::chrono::seconds duration)
    : client_(impatient(client.config(), duration)),
      address_{kLeases, std::move(ns), std::move(name)},
      duration_(duration),
      identity_(newIdentity()) {}

Reply<void> LeaseCandidate::write(const Terms& terms) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", kLeases.apiVersion).member("kind", kLeases.kind);
  json.key("metadata")
      .beginObject()
      .member("name", address_.name)
      .member("resourceVersion", terms.version)
      .endObject();
  json.key("spec").beginObject().member("holderIdentity", terms.holder);
  json.member("leaseDurationSeconds", terms.duration.count()).member("leaseTransitions", terms.transitions);
  json.member("acquireTime", terms.acquired)
      .member("renewTime", toMicroTimestamp(std::chrono::system_clock::now()));
  json.endObject().endObject();
  const auto written =
      terms.version.empty() ? client_.create(kLeases, address_.ns, text) : client_.update(address_, text);
  if (!written) return tl::unexpected(written.error());
  seen_ = terms;
  seen_.version = metadataOf(written->root(), "resourceVersion");
  seenAt_ = Clock::now();
  return {};
}

Reply<void> LeaseCandidate::campaign() {
  const Clock::time_point start = Clock::now();
  const auto claim = [&] {
    Terms terms = seen_;
    if (terms.holder != identity_) {
      terms.transitions += terms.version.empty() ? 0 : 1;
      terms.acquired = toMicroTimestamp(std::chrono::system_clock::now());
    }
    terms.holder = identity_;
    terms.duration = duration_;
    return write(terms).map([&] { leadsUntil_ = start + std::chrono::milliseconds(duration_) * 2 / 3; });
  };
  if (leads() && claim()) return {};

  const auto lease = client_.get(address_);
  if (!lease && !lease.error().isNotFound()) return tl::unexpected(lease.error());
  if (!lease) {
    seen_ = {};
  } else if (const auto version = metadataOf(lease->root(), "resourceVersion"); version != seen_.version) {
    api::Reading reading{lease->root()};
    const api::Field spec = api::Field(reading)["spec"];
    seen_ = {std::string(version), spec["holderIdentity"].string(), durationOf(spec),
             spec["acquireTime"].string(), spec["leaseTransitions"].count(INT32_MAX - 1).value_or(0)};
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
  Terms terms = seen_;
  terms.holder.clear();
  terms.duration = std::chrono::seconds(1);
  std::ignore = write(terms);  // else it runs out
}

LeaseObserver::LeaseObserver(Client& client, const std::string& ns, const std::string& name,
                             const WatchOptions& options)
    : watch_(client, {.resource = kLeases, .ns = ns, .fieldSelector = "metadata.name=" + name},
             {.listed = [this](const manifest::Value& lease) { see(lease, false); },
              .changed = [this](const manifest::Value& lease) { see(lease, true); },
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

void LeaseObserver::see(const manifest::Value& lease, bool renewedJustNow) {
  api::Reading reading{lease};
  const api::Field spec = api::Field(reading)["spec"];
  if (spec["holderIdentity"].text().empty()) return;
  duration_ = durationOf(spec);
  std::chrono::nanoseconds left = durationOf(spec);
  if (!renewedJustNow) {
    // Until the next renewal there is only the holder's clock to go by.
    const Result<Time> renewed = fromTimestamp(spec["renewTime"].text());
    if (!renewed) return;
    left -= std::clamp<std::chrono::nanoseconds>(std::chrono::system_clock::now() - *renewed, {}, left);
  }
  heldUntil_ = std::max(heldUntil_.load(), std::chrono::steady_clock::now() + left);
}

}  // namespace vmfit::kube
