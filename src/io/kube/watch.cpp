#include "io/kube/watch.h"

#include <array>
#include <random>

#include "io/kube/decoding.h"
#include "io/kube/encoding.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using manifest::Value;

constexpr Duration kFirstPause = 100ms;
/// A watch that ends sooner than this was not working, so trying again at once could spin.
constexpr Duration kShortestHealthyWatch = 500ms;
/// Objects are limited to 3 MiB in the API server's own encoding.
constexpr std::size_t kMostEventBytes = 16U << 20U;
/// Then a page has 62 objects, and the server may be silent for four minutes under the default timeout.
constexpr unsigned kMostSlowLists = 3;

template <typename Callback, typename... Arguments>
void notify(const Callback& callback, const Arguments&... arguments) {
  if (callback) callback(arguments...);
}

/// Between half of it and all, so that replicas do not return to a restarted server in step.
Duration jittered(Duration pause) {
  std::random_device random;
  return Duration(std::uniform_int_distribution(pause.count() / 2, pause.count())(random));
}

/// Events are lines, which do not align with the pieces that arrive.
class LineSplitter {
 public:
  Reply<void> feed(std::string_view piece, const std::function<Reply<void>(std::string_view)>& take) {
    for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
         piece.remove_prefix(end + 1)) {
      partial_ += piece.substr(0, end);
      if (partial_.empty()) continue;
      if (Reply<void> taken = take(std::exchange(partial_, {})); !taken) return taken;
    }
    partial_ += piece;
    if (partial_.size() > kMostEventBytes) return failure("an event is larger than 16 MiB");
    return {};
  }

 private:
  std::string partial_;
};

}  // namespace

std::string_view nameOf(WatchState state) {
  constexpr std::array kNames{"starting", "synced", "absent", "forbidden", "stale"};
  return kNames.at(static_cast<std::size_t>(state));
}

Watch::Watch(Client& client, Query query, WatchCallbacks callbacks, WatchOptions options)
    : client_(client),
      query_(std::move(query)),
      callbacks_(std::move(callbacks)),
      options_(options),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watch::run(const std::stop_token& stop) {
  std::optional<std::string> resumeAt;
  for (Duration pause = kFirstPause;; pause = std::min(pause * 2, options_.longestPause)) {
    const Reply<std::string> start = resumeAt ? Reply<std::string>(*resumeAt) : list(stop);
    const Clock::time_point startedAt = Clock::now();
    std::string version = start.value_or("");
    const ApiError error = start ? follow(version, stop) : start.error();
    if (stop.stop_requested()) return;
    if (Clock::now() - startedAt > options_.longestPause) pause = kFirstPause;

    // A list would add to the load of a server that is shedding it. After any other fault one is needed,
    // because etcd may have been restored, and a watch from a version of the future just stays silent.
    resumeAt = start && error.isThrottled() ? std::optional(version) : std::nullopt;
    // Versions expire at each restart of one API server among several. A watch that was working until now
    // is no further behind during the list than it may be at any time.
    const bool routine = start && error.isExpired() && version != *start;
    if (!routine) handleFailure(error);
    if (!sleepFor(std::max(jittered(pause), error.retryAfter.value_or(0ms)), stop)) return;
  }
}

void Watch::handleFailure(const ApiError& error) {
  if (error.isNotFound()) {
    if (state_ != WatchState::Absent) {
      notify(callbacks_.listStarted);
      notify(callbacks_.listFinished);
    }
    enter(WatchState::Absent);
  } else if (error.isForbidden()) {
    enter(WatchState::Forbidden, error.message);
  } else {
    enter(state_ == WatchState::Starting ? WatchState::Starting : WatchState::Stale, error.message);
  }
}

Reply<std::string> Watch::list(const std::stop_token& stop) {
  notify(callbacks_.listStarted);
  // Asking again in the same way would fail in the same way. Smaller pages get under the server's own limit.
  const ListOptions options{.pageSize = ListOptions().pageSize >> slowLists_,
                            .timeouts = 1 << slowLists_,
                            .cached = options_.cachedLists};
  const Clock::time_point start = Clock::now();
  Reply<std::string> version =
      client_.list(query_, [&](const Value& object) { notify(callbacks_.listed, object); }, stop, options);
  if (version) {
    slowLists_ = 0;
    notify(callbacks_.listFinished);
  } else if (const Duration timeout = client_.config().requestTimeout;
             timeout > Duration::zero() && Clock::now() - start >= timeout) {
    slowLists_ = std::min(slowLists_ + 1, kMostSlowLists);
  }
  return version;
}

/// Watches from `version` on, which it keeps up to date, until a fault.
ApiError Watch::follow(std::string& version, const std::stop_token& stop) {
  const Duration period = options_.period;
  const Duration deadline = period + std::max<Duration>(period / 6, 1s);
  const std::string path = queryPath(query_).value_or("");  // the list has shown it to be valid
  while (true) {
    LineSplitter lines;
    Reply<void> applied;
    bool accepted = false;
    const auto take = [&](std::string_view piece) {
      if (!std::exchange(accepted, true)) enter(WatchState::Synced);
      applied = lines.feed(piece, [&](std::string_view line) { return apply(line, version); });
      return applied.has_value();
    };
    const Clock::time_point start = Clock::now();
    const Reply<std::string> ended = client_.send(
        {.path = fmt::format("{}watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", path,
                             options_.period.count(), percentEncoded(version)),
         .timeout = deadline,
         .watch = true,
         .stream = take},
        stop);
    if (!applied) return applied.error();

    // A connection that was merely dropped is resumed. After silence, much may have been missed.
    const auto lasted = Clock::now() - start;
    const bool resumable = accepted && lasted >= kShortestHealthyWatch && (ended || lasted < period);
    if (!resumable || stop.stop_requested())
      return ended ? ApiError{{"the watch ended at once"}} : ended.error();
  }
}

Reply<void> Watch::apply(std::string_view line, std::string& version) const {
  const auto event = decodeObjects(line);
  if (!event) return failure("an event cannot be read: " + event.error().message);
  const std::string_view type = event->root().stringAt("type");
  const Value* object = event->root().find("object");
  if (!object) return failure("an event has no object");
  if (type == "ERROR") return tl::unexpected(readStatus(*object));

  if (type == "ADDED" || type == "MODIFIED") notify(callbacks_.changed, *object);
  if (type == "DELETED") notify(callbacks_.deleted, *object);
  if (const std::string_view next = metadataOf(*object, "resourceVersion"); !next.empty()) version = next;
  return {};
}

void Watch::enter(WatchState state, std::string_view why) {
  // Failures are told once, as a change of state; but the first one of all changes none.
  const bool news = state != state_ || (why_.empty() && !why.empty());
  state_ = state;
  why_ = why;
  if (news) notify(callbacks_.stateChanged, state, why);
}

}  // namespace vmfit::kube
