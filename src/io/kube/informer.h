#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/kube/watch.h"

namespace vmfit::kube {

/// How far an Informer's changes can be relied on.
struct SyncStatus {
  Resource resource;
  WatchState state = WatchState::Starting;
  std::string why;          ///< The error behind a state that is not current.
  std::uint64_t lists = 0;  ///< Those that were completed.
  std::size_t objects = 0;
  std::size_t unreadable = 0;  ///< Of the objects.
  double newestVersion = 0;

  bool isCurrent() const { return kube::isCurrent(state); }
  bool hasListed() const { return lists > 0; }
  /// Whether the first list has ended, one way or the other.
  bool hasTried() const { return hasListed() || !why.empty(); }
  /// "the watch of nodes is forbidden".
  std::string describe() const {
    return fmt::format("the watch of {} is {}", resource.plural, nameOf(state));
  }
};

/// What has become of one object. It has a value, or has an error because it cannot be read, or is deleted.
template <typename T>
struct Change {
  Key key;
  std::string version;
  std::optional<T> value;
  std::optional<Error> error;

  bool isDeleted() const { return !value && !error; }
};

/// Turns an object into as much of it as its reader needs. It may throw, which counts as an error.
template <typename T>
using Transform = std::function<Result<T>(const manifest::Value&)>;

template <typename T>
Change<T> readChange(const Transform<T>& transform, const manifest::Value& object) {
  Change<T> change{keyOf(object), std::string(metadataOf(object, "resourceVersion"))};
  try {
    if (Result<T> value = transform(object))
      change.value.emplace(std::move(*value));
    else
      change.error = std::move(value.error());
  } catch (const std::exception& fault) {
    change.error = Error{fault.what()};
  }
  return change;
}

/// Keeps its owner's store of one kind up to date, through faults and relists, for as long as it lives.
///
/// Each object is transformed as it arrives, so no list is ever held as documents. The values then go to the
/// owner, which indexes them as it needs; only their keys stay here, to tell what a new list lacks.
template <typename T>
class Informer {
 public:
  /// All are called on the informer's own thread.
  struct Handlers {
    Transform<T> transform;
    /// One event, or a whole list followed by a deletion for each object that it lacks; never half a list.
    /// The values may be moved from. The status includes these changes.
    std::function<void(std::span<Change<T>>, const SyncStatus&)> changed;
    std::function<void(const SyncStatus&)> stateChanged;  ///< May be left unset.
  };

  Informer(Client& client, const Query& query, Handlers handlers, WatchOptions options = {})
      : handlers_(std::move(handlers)),
        next_{query.resource},
        status_{query.resource},
        watch_(client, query, callbacks(), options) {}

  /// Never ahead of what the handlers have been told. Thread-safe, and may be called under their locks.
  SyncStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  WatchCallbacks callbacks() {
    using manifest::Value;
    return {
        .listStarted = [this] { listed_.clear(); },
        .listed = [this](const Value& object) { listed_.push_back(readChange(handlers_.transform, object)); },
        .listFinished = [this] { finishList(); },
        .changed = [this](const Value& object) { deliverOne(readChange(handlers_.transform, object)); },
        .deleted = [this](const Value& object) { deliverOne({keyOf(object)}); },
        .stateChanged = [this](WatchState state, std::string_view why) { enter(state, why); }};
  }

  void finishList() {
    std::vector<Change<T>> changes = std::exchange(listed_, {});
    std::set<Key> missing = std::exchange(known_, {});
    for (const Change<T>& change : changes) known_.insert(missing.extract(change.key));
    for (const Key& key : missing) changes.push_back({key});
    ++next_.lists;
    next_.newestVersion = 0;  // etcd may have been restored
    deliver(changes);
  }

  void deliverOne(Change<T> change) { deliver({&change, 1}); }

  void deliver(std::span<Change<T>> changes) {
    for (const Change<T>& change : changes) {
      setMember(known_, change.key, !change.isDeleted());
      setMember(unreadable_, change.key, change.error.has_value());
      double version = 0;
      std::from_chars(change.version.data(), change.version.data() + change.version.size(), version);
      next_.newestVersion = std::max(next_.newestVersion, version);
    }
    next_.objects = known_.size();
    next_.unreadable = unreadable_.size();
    handlers_.changed(changes, next_);
    publish();
  }

  static void setMember(std::set<Key>& keys, const Key& key, bool member) {
    if (member)
      keys.insert(key);
    else
      keys.erase(key);
  }

  void enter(WatchState state, std::string_view why) {
    next_.state = state;
    next_.why = why;
    if (handlers_.stateChanged) handlers_.stateChanged(next_);
    publish();
  }

  void publish() {
    const std::scoped_lock lock(mutex_);
    status_ = next_;
  }

  const Handlers handlers_;
  // The watch's thread alone uses these four.
  std::vector<Change<T>> listed_;
  std::set<Key> known_;
  std::set<Key> unreadable_;
  SyncStatus next_;

  mutable std::mutex mutex_;
  SyncStatus status_;
  Watch watch_;  // last, so that its thread starts after the rest and ends before it
};

}  // namespace vmfit::kube
