#include "io/daemon/event_queue.h"

#include <utility>

#include "io/daemon/log.h"

namespace vmfit::daemon {
namespace {

// Both are near those of client-go's tools/record.
constexpr std::size_t kMostWaitingEvents = 1024;
constexpr int kMostEventPauses = 12;

}  // namespace

EventQueue::EventQueue(kube::Client& client, kube::Duration pause)
    : client_(client), pause_(pause), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void EventQueue::add(kube::Event event) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() < kMostWaitingEvents) {
    waiting_.push_back(std::move(event));
    added_.notify_one();
  } else if (!std::exchange(dropping_, true)) {
    log(Level::Warning, "dropping Events, because too many are waiting");
  }
}

void EventQueue::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    const kube::Event event = std::move(waiting_.front());
    waiting_.pop_front();
    if (waiting_.empty()) dropping_ = false;
    lock.unlock();
    deliver(event, stop);
    lock.lock();
  }
}

void EventQueue::deliver(const kube::Event& event, const std::stop_token& stop) {
  for (int pauses = 0;; ++pauses) {
    const kube::Reply<void> recorded = kube::record(client_, event, stop);
    if (recorded || stop.stop_requested()) return;
    if (!recorded.error().isTransient() || pauses == kMostEventPauses) {
      log(Level::Warning, "cannot record an Event",
          {{"reason", event.reason}, {"name", event.about.name}, {"error", recorded.error().message}});
      return;
    }
    if (!kube::sleepFor(pause_, stop)) return;
  }
}

}  // namespace vmfit::daemon
