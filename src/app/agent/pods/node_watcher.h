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

/// The agent's side of the API server: keeps a VmPodIndex up to date, and sends Events. All waiting on the
/// network happens on its own threads, so a slow API server never delays a lock limit.
class NodeWatcher {
 public:
  /// Shown each pod of the node before the index is, and null once it has gone.
  using PodObserver = std::function<void(const api::ObjectRef&, const manifest::Value*)>;

  /// `publish` is called with every new set of VM pods, from any of those threads, one call at a time.
  NodeWatcher(kube::Client& client, std::string node, bool rescues,
              std::function<void(VmPodIndex::VmPods)> publish, PodObserver observePod);

  /// Fails, with the reason, unless pods and VMIs are up to date and every other kind has been asked for.
  Result<void> readiness() const;
  /// A line for each kind that is stale.
  std::string describeStale() const;
  void expose(daemon::Scrape& scrape) const;
  /// Records an Event about a VM pod in the background.
  void report(const VmPod& vmPod, kube::Event::Type type, std::string reason, std::string message);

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
  void erase(const api::ObjectRef& ref);
  void lookUp(const api::ObjectRef& vmi, const std::stop_token& stop);
  /// Runs `change` under the lock, and publishes what follows from it.
  void update(const std::function<Result<void>()>& change);
  bool hasListed(const kube::Resource& resource) const;
  /// Whether all the kinds that lock limits depend on pass this test.
  bool lockInputsAre(const std::function<bool(const Feed&)>& test) const;

  kube::Client& client_;
  const std::string node_;
  const std::function<void(VmPodIndex::VmPods)> publish_;
  const PodObserver observePod_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  VmPodIndex index_;
  VmPodIndex::VmPods published_;
  std::map<std::string_view, Feed> feeds_;  ///< By kind.
  daemon::EventQueue events_{client_};
  std::jthread thread_;
};

}  // namespace vmfit::agent
