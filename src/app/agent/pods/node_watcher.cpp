#include "app/agent/pods/node_watcher.h"

#include <set>

#include "io/daemon/context_cache.h"
#include "io/daemon/log.h"
#include "io/daemon/watch_log.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookupInterval = 100ms;

/// The names that one watch has brought, to tell after a new list which have gone.
struct Seen {
  std::set<api::ObjectRef> known;
  std::set<api::ObjectRef> listed;
};

void leaveGatesClosed(VmPodIndex::VmPods& vmPods) {
  for (std::shared_ptr<const VmPod>& vmPod : vmPods) {
    if (vmPod->closedGateId.empty()) continue;
    VmPod withoutGate = *vmPod;
    withoutGate.closedGateId.clear();
    vmPod = std::make_shared<const VmPod>(std::move(withoutGate));
  }
}

}  // namespace

NodeWatcher::NodeWatcher(kube::Client& client, std::string node, bool rescues,
                         std::function<void(VmPodIndex::VmPods)> publish, PodObserver observePod)
    : client_(client),
      node_(std::move(node)),
      publish_(std::move(publish)),
      observePod_(std::move(observePod)),
      index_(node_, rescues),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool NodeWatcher::hasListed(const kube::Resource& resource) const {
  const auto feed = feeds_.find(resource.kind);
  return feed != feeds_.end() && feed->second.listed;
}

bool NodeWatcher::lockInputsAre(const std::function<bool(const Feed&)>& test) const {
  const auto passes = [&](const kube::Resource& resource) {
    const auto feed = feeds_.find(resource.kind);
    return feed != feeds_.end() && test(feed->second);
  };
  return passes(kube::kKubeVirts) && passes(kube::kOverheadPolicies) &&
         (!index_.policiesSelectNamespaces() || passes(kube::kNamespaces));
}

std::string NodeWatcher::describeStale() const {
  const std::scoped_lock lock(mutex_);
  std::string lines;
  for (const auto& [kind, feed] : feeds_)
    if (!kube::isCurrent(feed.state)) lines += fmt::format("{}: {}\n", kind, kube::nameOf(feed.state));
  return lines;
}

void NodeWatcher::expose(daemon::Scrape& scrape) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [kind, feed] : feeds_)
    scrape.gauge(daemon::kSynced, {{"kind", std::string(kind)}}, kube::isCurrent(feed.state) ? 1 : 0);
}

Result<void> NodeWatcher::readiness() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [kind, feed] : feeds_) {
    const bool essential = kind == kube::kPods.kind || kind == kube::kVirtualMachineInstances.kind;
    if (essential ? !kube::isCurrent(feed.state) : !feed.tried())
      return fail("{}: {} {}", kind, kube::nameOf(feed.state), feed.why);
  }
  if (!hasListed(kube::kVirtualMachineInstances)) return fail("starting");
  return {};
}

void NodeWatcher::update(const std::function<Result<void>()>& change) {
  const std::scoped_lock lock(mutex_);
  std::vector<Error> problems;
  if (const Result<void> done = change(); !done) problems.push_back(done.error());
  changed_.notify_all();

  if (lockInputsAre(&Feed::tried)) {
    VmPodIndex::VmPods vmPods = index_.vmPods(problems);
    // With a part of the context missing, a need could come out too small and its gate open too soon.
    if (!lockInputsAre(&Feed::listed)) leaveGatesClosed(vmPods);
    if (vmPods != published_) {
      published_ = vmPods;
      publish_(std::move(vmPods));
    }
  }
  for (const Error& problem : problems) {
    daemon::log(daemon::Level::Warning, "cannot use an object", {{"error", problem.message}});
  }
}

std::unique_ptr<kube::Watch> NodeWatcher::watch(const kube::Query& query) {
  const std::string_view kind = query.resource.kind;
  feeds_.try_emplace(kind);
  const auto seen = std::make_shared<Seen>();
  const auto put = [this, kind](const manifest::Value& object) {
    if (kind == kube::kPods.kind) observePod_(referenceTo(object), &object);
    update([&] { return index_.put(object); });
  };

  kube::WatchCallbacks callbacks;
  callbacks.listStarted = [seen] { seen->listed.clear(); };
  callbacks.listed = [seen, put](const manifest::Value& object) {
    seen->known.insert(*seen->listed.insert(referenceTo(object)).first);
    put(object);
  };
  callbacks.listFinished = [this, seen, kind] {
    update([&] {
      for (const api::ObjectRef& ref : seen->known) {
        if (!seen->listed.contains(ref)) erase(ref);
      }
      feeds_[kind].listed = true;
      return Result<void>();
    });
    seen->known = std::exchange(seen->listed, {});
  };
  callbacks.changed = [seen, put](const manifest::Value& object) {
    seen->known.insert(referenceTo(object));
    put(object);
  };
  callbacks.deleted = [this, seen](const manifest::Value& object) {
    seen->known.erase(referenceTo(object));
    update([&] {
      erase(referenceTo(object));
      return Result<void>();
    });
  };
  callbacks.stateChanged = [this, kind](kube::WatchState state, std::string_view why) {
    daemon::logWatchState(kind, state, why);
    update([&] {
      feeds_[kind].state = state;
      feeds_[kind].why = why;
      return Result<void>();
    });
  };
  // Only its cache lets the API server find one node's pods without reading every pod of the cluster.
  return std::make_unique<kube::Watch>(client_, query, std::move(callbacks),
                                       kube::WatchOptions{.cachedLists = true});
}

void NodeWatcher::erase(const api::ObjectRef& ref) {
  if (ref.kind == kube::kPods.kind) observePod_(ref, nullptr);
  index_.erase(ref);
}

void NodeWatcher::lookUp(const api::ObjectRef& vmi, const std::stop_token& stop) {
  const auto found = client_.get({kube::kVirtualMachineInstances, vmi.ns, vmi.name}, stop);
  if (found) {
    update([&] { return index_.offer(found->root()); });
  } else if (!found.error().isNotFound() && !stop.stop_requested()) {
    daemon::log(daemon::Level::Warning, "cannot fetch a VMI",
                {{"vmi", vmi.qualifiedName()}, {"error", found.error().message}});
  }
}

void NodeWatcher::report(const VmPod& vmPod, kube::Event::Type type, std::string reason,
                         std::string message) {
  events_.add({.about = {kube::kPods, vmPod.ns, vmPod.pod},
               .uid = vmPod.podUid,
               .type = type,
               .reason = std::move(reason),
               .message = std::move(message),
               .component = "vmfit-agent",
               .host = node_});
}

void NodeWatcher::run(const std::stop_token& stop) {
  // Declared before the lock, because ending a watch waits for callbacks that take it.
  std::vector<std::unique_ptr<kube::Watch>> watches;
  std::unique_lock lock(mutex_);
  for (const kube::Resource& resource : {kube::kKubeVirts, kube::kOverheadPolicies, kube::kRuntimeClasses}) {
    watches.push_back(watch({resource}));
  }
  watches.push_back(watch({.resource = kube::kPods, .fieldSelector = "spec.nodeName=" + node_}));
  if (!changed_.wait(lock, stop, [this] { return hasListed(kube::kPods); })) return;
  // KubeVirt labels a VMI with its node only after the gate has opened, and a migrating one only afterwards.
  // So the watch brings those that run here, and the others are asked for by name.
  watches.push_back(
      watch({.resource = kube::kVirtualMachineInstances, .labelSelector = "kubevirt.io/nodeName=" + node_}));
  if (!changed_.wait(lock, stop, [this] { return hasListed(kube::kVirtualMachineInstances); })) return;

  const auto lacksNamespaces = [this] {
    return index_.needsNamespaces() && !feeds_.contains(kube::kNamespaces.kind);
  };
  const auto hasWork = [&] { return index_.hasOpenLookups() || lacksNamespaces(); };
  while (changed_.wait(lock, stop, hasWork) && !stop.stop_requested()) {
    if (lacksNamespaces()) watches.push_back(watch({kube::kNamespaces}));
    const std::vector<api::ObjectRef> lookups = index_.dueLookups(std::chrono::steady_clock::now());
    lock.unlock();
    for (const api::ObjectRef& vmi : lookups) lookUp(vmi, stop);
    kube::sleepFor(kLookupInterval, stop);
    lock.lock();
  }
}

}  // namespace vmfit::agent
