#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "core/api/lease.h"
#include "io/kube/watch.h"

namespace vmfit::kube {

/// Of the controller's Lease, Deployment and account.
inline constexpr std::string_view kControllerName = "vmfit-controller";
inline constexpr std::chrono::seconds kUsualLeaseDuration{15};

/// One candidate in the election that a Lease decides, by the rules that client-go's candidates follow.
class LeaseCandidate {
 public:
  using Clock = std::chrono::steady_clock;

  LeaseCandidate(const Client& client, std::string ns, std::string name, std::chrono::seconds duration);

  /// Takes or renews the Lease if it may. To be called every `period`, from one thread.
  Reply<void> campaign();
  /// Lets another take over at once.
  void resign();

  /// Ends well before another may take over, however long a `campaign` hangs. Thread-safe.
  bool leads() const { return Clock::now() < leadsUntil_.load(); }
  Duration period() const { return std::chrono::duration_cast<Duration>(duration_) * 2 / 15; }

 private:
  Reply<void> write(const api::Lease& lease);

  Client client_;  ///< Its own, with a time limit that suits the Lease.
  const Address address_;
  const std::chrono::seconds duration_;
  const std::string identity_;
  api::Lease seen_;
  Clock::time_point seenAt_;
  std::atomic<Clock::time_point> leadsUntil_{};
};

/// Tells whether somebody keeps renewing a Lease. Thread-safe.
class LeaseObserver {
 public:
  LeaseObserver(Client& client, const std::string& ns, const std::string& name, const WatchOptions& options);

  /// Stays true for one duration after a holder resigns, so that a change of leader leaves no gap.
  bool isHeld() const { return std::chrono::steady_clock::now() < heldUntil_.load(); }
  /// Whether nobody has renewed it for two durations, all of which the watch has seen.
  bool isAbandoned() const;
  bool hasStarted() const { return watch_.state() != WatchState::Starting; }

 private:
  void observe(const manifest::Value& object, bool renewedJustNow);

  std::atomic<std::chrono::steady_clock::time_point> heldUntil_{};
  std::atomic<std::chrono::steady_clock::time_point> watchedSince_{};
  std::atomic<std::chrono::seconds> duration_{kUsualLeaseDuration};
  Watch watch_;
};

}  // namespace vmfit::kube
