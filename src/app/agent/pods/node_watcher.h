#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "app/agent/pods/vm_pod_index.h"
#include "io/daemon/event_queue.h"
#include "io/daemon/metrics.h"
#include "io/kube/watch.h"

namespace vmfit::agent {

/// The agent's side of the API server: keeps a Roster up to date, and sends Events. All waiting on the
/// network happens on its own threads, so a slow API server never delays a lock limit.
class Follower {
 public:
  /// Shown each pod of the node before the roster is, and null once it has gone.
  using PodObserver = std::function<void(const model::ObjectRef&, const manifest::Node*)>;

  /// `publish` is called with every new set of wards, from any of those threads, one call at a time.
  Follower(kube::Client& client, std::string node, bool rescues, std::function<void(Roster::Wards)> publish,
           PodObserver observePod);

  /// Fails, with the reason, unless pods and VMIs are up to date and every other kind has been asked for.
  Result<void> readiness() const;
  /// A line for each kind that is stale.
  std::string describeStale() const;
  void expose(serve::Scrape& scrape) const;
  /// Records an Event about a ward's pod in the background.
  void report(const Ward& ward, kube::Event::Type type, std::string reason, std::string message);

 private:
  struct Feed {
    bool listed = false;
    kube::WatchState state = kube::WatchState::Starting;
    std::string why;

    /// Its first list has ended, one way or the other.
    bool tried() const { return listed || !why.empty(); }
  };

  void run(const std::stop_token& stop);
  std::unique_ptr<kube::Watch> watch(const kube::Query& query);
  void erase(const model::ObjectRef& ref);
  void lookUp(const model::ObjectRef& vmi, const std::stop_token& stop);
  /// Runs `change` under the lock, and publishes what follows from it.
  void update(const std::function<Result<void>()>& change);
  bool hasListed(const kube::Resource& resource) const;
  /// Whether all the kinds that lock limits depend on pass this test.
  bool lockInputsAre(const std::function<bool(const Feed&)>& test) const;

  kube::Client& client_;
  const std::string node_;
  const std::function<void(Roster::Wards)> publish_;
  const PodObserver observePod_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Roster roster_;
  Roster::Wards published_;
  std::map<std::string_view, Feed> feeds_;  ///< By kind.
  serve::EventQueue events_{client_};
  std::jthread thread_;
};

}  // namespace vmfit::agent
