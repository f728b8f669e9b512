#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "io/kube/client.h"

namespace vmfit::kube {

/// What `kubectl describe` shows beside an object.
struct Event {
  enum class Type : std::uint8_t { Normal, Warning };

  Address about;
  std::string uid;  ///< Of that object. Without it, `kubectl describe` does not find the event.
  Type type = Type::Normal;
  std::string reason;  ///< Such as "MemlockRaised".
  std::string message;
  std::string component;  ///< Such as "vmfit-agent".
  std::string host;       ///< The node, if any.
  /// Of its making, since it may wait long to be delivered.
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
};

/// An event that is equal to an earlier one raises that one's count, even across restarts.
/// Needs `get`, `create` and `patch` on `events`.
Reply<void> record(Client& client, const Event& event, const std::stop_token& stop = {});

}  // namespace vmfit::kube
