#include "app/agent/resize/order_queue.h"

#include <algorithm>
#include <utility>

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

/// Looking adds at most a twentieth to the time that a guest takes, and one that stalls costs little.
std::chrono::nanoseconds pauseAfter(std::chrono::nanoseconds waited) {
  return std::clamp<std::chrono::nanoseconds>(waited / 20, 20ms, 5s);
}

}  // namespace

void OrderQueue::open(const api::ObjectRef& ref, Moment now) {
  Order& order = orders_[ref];
  order.opened = order.due = now;
}

bool OrderQueue::close(const api::ObjectRef& ref) {
  if (orders_.at(ref).turnBegan) return false;
  orders_.erase(ref);
  return true;
}

bool OrderQueue::mayBegin(const Order& order) const {
  return !order.turnBegan && turns_ < kMostTurnsAtOnce &&
         (order.pace != Pace::Slow || slowTurns_ < kMostSlowTurnsAtOnce);
}

std::optional<api::ObjectRef> OrderQueue::beginTurn(Moment now) {
  // The newest of the untried first: many launchers that hang then costs a later order one turn at
  // most.
  const auto rank = [now](const Order& order) {
    return std::pair(order.pace, order.pace == Pace::Untried ? now - order.due : order.due - now);
  };
  auto best = orders_.end();
  for (auto each = orders_.begin(); each != orders_.end(); ++each) {
    if (!mayBegin(each->second) || each->second.due > now) continue;
    if (best == orders_.end() || rank(each->second) < rank(best->second)) best = each;
  }
  if (best == orders_.end()) return std::nullopt;
  best->second.turnBegan = now;
  ++turns_;
  if (best->second.pace == Pace::Slow) ++slowTurns_;
  return best->first;
}

void OrderQueue::endTurn(const api::ObjectRef& ref, Moment now) {
  Order& order = orders_.at(ref);
  const Moment began = *std::exchange(order.turnBegan, std::nullopt);
  --turns_;
  if (order.pace == Pace::Slow) --slowTurns_;
  order.pace = now - began < kSlowTurn ? Pace::Prompt : Pace::Slow;
  if (order.opened <= began) order.due = now + pauseAfter(now - order.opened);
}

std::optional<OrderQueue::Moment> OrderQueue::nextDue() const {
  std::optional<Moment> next;
  for (const auto& [ref, order] : orders_) {
    if (mayBegin(order)) next = std::min(next.value_or(order.due), order.due);
  }
  return next;
}

}  // namespace vmfit::agent
