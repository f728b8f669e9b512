#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "io/kube/client.h"

namespace vmfit::kube {

enum class WatchState : std::uint8_t {
  Starting,   ///< No list has been completed yet.
  Synced,     ///< The callbacks have seen everything, and changes are arriving.
  Absent,     ///< The cluster has no such kind, which was reported as an empty list. Asked again and again.
  Forbidden,  ///< RBAC refuses. What the callbacks have seen may be out of date.
  Stale,      ///< Contact is lost. What the callbacks have seen may be out of date.
};

std::string_view nameOf(WatchState state);

/// Whether what the callbacks have seen is the cluster's present state.
inline bool isCurrent(WatchState state) { return state == WatchState::Synced || state == WatchState::Absent; }

/// All are called on the watch's own thread, and any may be left unset. They must not throw.
struct WatchCallbacks {
  /// A list begins: forget the objects of one that never finished.
  std::function<void()> listStarted;
  ObjectVisitor listed;
  /// The objects listed since `listStarted` replace all earlier ones.
  std::function<void()> listFinished;
  /// Added or modified.
  ObjectVisitor changed;
  ObjectVisitor deleted;
  std::function<void(WatchState, std::string_view why)> stateChanged;
};

struct WatchOptions {
  /// The server is asked to end each watch after this long. One that lasts longer counts as dead.
  std::chrono::seconds period{60};
  /// Between attempts; it starts at 100 ms and doubles up to this.
  Duration longestPause = std::chrono::seconds(5);
  bool cachedLists = false;  ///< See `ListOptions::cached`.
};

/// Lists, then watches, for as long as it lives, and starts over after a fault. Destroying it stops
/// its thread at once; the client must outlive it. Most callers want an Informer.
class Watch {
 public:
  Watch(Client& client, Query query, WatchCallbacks callbacks, WatchOptions options = {});

  WatchState state() const { return state_; }

 private:
  void run(const std::stop_token& stop);
  Reply<std::string> list(const std::stop_token& stop);
  void handleFailure(const ApiError& error);
  ApiError follow(std::string& version, const std::stop_token& stop);
  Reply<void> apply(std::string_view line, std::string& version) const;
  void enter(WatchState state, std::string_view why = {});

  Client& client_;
  const Query query_;
  const WatchCallbacks callbacks_;
  const WatchOptions options_;
  std::atomic<WatchState> state_ = WatchState::Starting;
  std::string why_;
  unsigned slowLists_ = 0;  ///< Those that have failed after a long time, since one succeeded.
  std::jthread thread_;
};

}  // namespace vmfit::kube
