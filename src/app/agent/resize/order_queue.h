#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "core/api/meta.h"

namespace vmfit::agent {

/// Decides which open order has the next turn. A turn lasts as long as its launcher takes to answer, and
/// holds a thread and a connection, so only some can be under way. Launchers that have been slow get half of
/// those.
class OrderQueue {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  static constexpr std::size_t kMostTurnsAtOnce = 24;
  static constexpr std::size_t kMostSlowTurnsAtOnce = kMostTurnsAtOnce / 2;
  static constexpr std::chrono::seconds kSlowTurn{2};

  /// A new order, which may replace another, is due at once.
  void open(const api::ObjectRef& ref, Moment now);
  /// False, and nothing is done, during its turn.
  bool close(const api::ObjectRef& ref);

  /// Nothing if no order may have a turn now. None has two at once.
  std::optional<api::ObjectRef> beginTurn(Moment now);
  void endTurn(const api::ObjectRef& ref, Moment now);
  /// When `beginTurn` will next give one, unless something else is called first.
  std::optional<Moment> nextDue() const;

 private:
  /// By its last turn. Those that come first here go first.
  enum class Pace : std::uint8_t { Prompt, Untried, Slow };

  struct Order {
    Moment opened;
    Moment due;
    Pace pace = Pace::Untried;
    std::optional<Moment> turnBegan;
  };

  bool mayBegin(const Order& order) const;

  std::map<api::ObjectRef, Order> orders_;
  std::size_t turns_ = 0;
  std::size_t slowTurns_ = 0;
};

}  // namespace vmfit::agent
