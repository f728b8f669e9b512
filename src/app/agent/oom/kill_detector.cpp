#include "app/agent/oom/kill_detector.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include <sys/inotify.h>
#include <unistd.h>

#include "app/agent/pods/vm_pod_index.h"
#include "core/api/field.h"
#include "core/api/owner.h"
#include "core/api/phase.h"
#include "core/api/pod.h"
#include "core/api/stored.h"
#include "io/linux/kernel_text.h"

namespace vmfit::agent {
namespace {

using api::Field;
using api::Kill;

/// The kernel ends a container's processes one by one, and counts each.
constexpr std::chrono::seconds kOneKillLasts{5};

std::optional<Bytes> finiteLimitOf(const linux::Cgroup& cgroup) {
  const std::optional<Bytes> limit = cgroup.memoryLimit();
  return limit == linux::kUnlimited ? std::nullopt : limit;
}

/// The status has the limit in force, which a resize in place may not yet have reached.
std::optional<Bytes> containerLimit(const Field& status, const api::PodSpec& spec) {
  std::optional<Quantity> limit = status["resources"]["limits"][api::kMemory].quantity();
  const api::Container* container = spec.find(status["name"].text());
  if (!limit && container) limit = container->resources.limits.get(api::kMemory);
  return checked([&] { return limit ? std::optional(limit->bytes()) : std::nullopt; }).value_or(std::nullopt);
}

}  // namespace

KillDetector::KillDetector(const linux::CgroupTree& cgroups, std::string node)
    : cgroups_(cgroups), node_(std::move(node)), inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

KillDetector::PodState KillDetector::readPodState(const Field& pod) {
  PodState state;
  if (const std::optional<Field> vmi = api::controllingVmiOf(pod)) {
    state.vmi = (*vmi)["name"].text();
    state.vmiUid = (*vmi)["uid"].text();
  }
  if (state.vmiUid.empty() && !pod["spec"]["runtimeClassName"].present()) return state;

  state.uid = pod["metadata"]["uid"].text();
  state.ended = api::hasEnded(pod);
  const api::PodSpec spec = api::readPodSpec(pod["spec"]);
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Field status : pod["status"][list].items()) {
      ContainerState container{.name = status["name"].string(), .limit = containerLimit(status, spec)};
      if (status["state"]["running"].isSet()) container.runningId = status["containerID"].text();
      for (const Field end : {status["lastState"]["terminated"], status["state"]["terminated"]}) {
        if (end["reason"].text() != "OOMKilled") continue;
        container.killedId = end["containerID"].text();
        container.killedAt = api::readTimestamp(end["finishedAt"]).value_or(Timestamp());
      }
      state.containers.push_back(std::move(container));
    }
  }
  return state;
}

std::optional<KillDetector::Counters> KillDetector::countersOf(const linux::Cgroup& pod) {
  const std::string all = pod.files().read("memory.events").value_or("");
  const std::optional<std::int64_t> kills = linux::numberAfter(all, "oom_kill");
  if (!kills) return std::nullopt;
  if (*kills == 0) return Counters{};
  const std::string own = pod.files().read("memory.events.local").value_or("");
  return Counters{*kills, linux::numberAfter(all, "oom").value_or(0),
                  linux::numberAfter(own, "oom").value_or(0)};
}

/// "oom" is counted where the limit is, and "oom_kill" where the victim is.
Kill::Limit KillDetector::limitBetween(const Counters& before, const Counters& after) {
  if (after.podLimitHit > before.podLimitHit) return Kill::Limit::Pod;
  return after.limitsHit > before.limitsHit ? Kill::Limit::Container : Kill::Limit::Node;
}

/// The container that has counted a kill, or else the only one whose cgroup has gone.
const KillDetector::ContainerState* KillDetector::findVictim(Watched& watched) {
  if (watched.vmPod->isKata()) return nullptr;
  std::vector<const ContainerState*> gone;
  for (ContainerState& container : watched.pod.containers) {
    if (container.runningId.empty()) continue;
    const std::optional<linux::Cgroup> cgroup = watched.cgroup->container(container.runningId);
    const std::optional<std::int64_t> kills = cgroup ? cgroup->oomKills() : std::nullopt;
    if (!kills) {
      gone.push_back(&container);
    } else if (*kills > std::exchange(container.killsCounted, *kills)) {
      return &container;
    }
  }
  return gone.size() == 1 ? gone.front() : nullptr;
}

void KillDetector::arm(Watched& watched) {
  if (watched.watch >= 0 || cgroups_.version() != 2) return;
  const bool isNew = !watched.cgroup;
  if (isNew) watched.cgroup = cgroups_.pod(watched.pod.uid);
  if (!watched.cgroup) return;
  // This fails while root's other processes hold all of fs.inotify.max_user_watches. Each look tries again.
  const linux::Descriptor events = watched.cgroup->files().file("memory.events");
  watched.watch = ::inotify_add_watch(inotify_.number(),
                                      fmt::format("/proc/self/fd/{}", events.number()).c_str(), IN_MODIFY);
  // Kills from before this are left to the pod's status, which knows their time.
  if (isNew) watched.counters = countersOf(*watched.cgroup).value_or(Counters{});
}

void KillDetector::disarm(Watched& watched) {
  if (watched.watch >= 0) ::inotify_rm_watch(inotify_.number(), std::exchange(watched.watch, -1));
  watched.cgroup.reset();
}

void KillDetector::look(const api::ObjectRef& ref, Watched& watched, Timestamp now) {
  if (!watched.vmPod || watched.pod.ended) return;
  arm(watched);
  const std::optional<Counters> counters = watched.cgroup ? countersOf(*watched.cgroup) : std::nullopt;
  if (!counters || counters->kills <= watched.counters.kills) return;

  const Kill::Limit limit = limitBetween(std::exchange(watched.counters, *counters), *counters);
  const ContainerState* victim = findVictim(watched);
  if (now - watched.lastCounted < kOneKillLasts) return;
  watched.lastCounted = now;
  report(ref, watched, victim, {.time = now, .containerId = victim ? victim->runningId : "", .limit = limit});
}

void KillDetector::report(const api::ObjectRef& ref, const Watched& watched, const ContainerState* victim,
                          Kill kill) {
  kill.node = node_;
  kill.pod = ref.name;
  kill.podUid = watched.pod.uid;
  if (victim) {
    kill.container = victim->name;
    kill.containerLimit = victim->limit;
  }
  if (watched.cgroup) {
    kill.podLimit = finiteLimitOf(*watched.cgroup);
    kill.podPeak = watched.cgroup->peak();
    if (const auto own = watched.cgroup->container(kill.containerId)) {
      kill.containerPeak = own->peak();
      // After a resize in place, the status is behind for a moment.
      if (const std::optional<Bytes> limit = finiteLimitOf(*own)) kill.containerLimit = limit;
    }
  }
  if (watched.vmPod) kill.guest = watched.vmPod->guest.now;
  const auto past = [&](const std::optional<Sample>& sample) -> std::optional<api::PastBreakdown> {
    if (!sample || sample->time > kill.time) return std::nullopt;
    return api::PastBreakdown{sample->use, kill.time - sample->time};
  };
  kill.lastSample = past(watched.last);
  kill.earlierSample = past(watched.earlier);
  kills_.push_back({ref.ns, watched.pod.vmi, watched.vmPod ? "" : watched.pod.vmiUid, std::move(kill)});
}

void KillDetector::reportStatus(const api::ObjectRef& ref, Watched& watched,
                                std::span<const ContainerState> before) {
  // A runtime class does not make a pod Kata's; only the index can tell.
  if (!watched.vmPod && watched.pod.vmiUid.empty()) return;
  for (const ContainerState& container : watched.pod.containers) {
    if (container.killedId.empty()) continue;
    if (std::ranges::find(before, container.killedId, &ContainerState::killedId) != before.end()) continue;
    Kill kill{.time = container.killedAt, .containerId = container.killedId};
    arm(watched);
    // Counters that include several kills cannot say which limit was behind this one.
    const Counters& all = watched.counters;
    if (all.kills > 0 && all.limitsHit <= 1 && watched.lastCounted == Timestamp()) {
      kill.limit = limitBetween({}, all);
    }
    report(ref, watched, &container, std::move(kill));
  }
  // A pod that has ended may stay in the API for days, and an open cgroup is never freed.
  if (watched.pod.ended) disarm(watched);
}

std::size_t KillDetector::takeNotices(Timestamp now) {
  std::set<int> changed;
  std::array<inotify_event, 256> events;  // those about a file carry no name
  for (ssize_t size = 0; (size = ::read(inotify_.number(), events.data(), sizeof events)) > 0;) {
    for (std::size_t i = 0; i < static_cast<std::size_t>(size) / sizeof(inotify_event); ++i) {
      changed.insert(events[i].wd);
    }
  }
  const bool overflowed = changed.contains(-1);
  for (auto& [ref, watched] : pods_) {
    if (overflowed || changed.contains(watched.watch)) look(ref, watched, now);
  }
  return changed.size();
}

void KillDetector::follow(std::span<const std::shared_ptr<const VmPod>> vmPods, Timestamp now) {
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) {
    const auto found = pods_.find({"Pod", vmPod->ns, vmPod->pod});
    if (found == pods_.end()) continue;
    Watched& watched = found->second;
    if (watched.pod.uid != vmPod->podUid || watched.vmPod == vmPod) continue;
    const bool isNew = !std::exchange(watched.vmPod, vmPod);
    look(found->first, watched, now);
    if (isNew && vmPod->isKata()) reportStatus(found->first, watched, {});
  }
}

void KillDetector::notePod(const api::ObjectRef& ref, const manifest::Value* pod, Timestamp now) {
  Result<PodState> state = pod ? api::readWith(readPodState, *pod) : PodState();
  if (!state) return;  // the index tells of it
  if (const auto known = pods_.find(ref); known != pods_.end()) {
    look(ref, known->second, now);
    if (known->second.pod.uid != state->uid) {
      disarm(known->second);
      pods_.erase(known);
    }
  }
  if (state->uid.empty()) return;

  Watched& watched = pods_[ref];
  const PodState before = std::exchange(watched.pod, std::move(*state));
  for (ContainerState& container : watched.pod.containers) {
    const auto same = std::ranges::find(before.containers, container.runningId, &ContainerState::runningId);
    if (same != before.containers.end()) container.killsCounted = same->killsCounted;
  }
  reportStatus(ref, watched, before.containers);
}

void KillDetector::noteSample(const VmPod& vmPod, const Usage& usage, Timestamp now) {
  const auto found = pods_.find({"Pod", vmPod.ns, vmPod.pod});
  if (found == pods_.end() || found->second.pod.uid != vmPod.podUid) return;
  Watched& watched = found->second;
  // First, so that a sample taken while the victim was dying is not passed off as its last.
  look(found->first, watched, now);
  if (!usage.breakdown || now - watched.lastCounted < kOneKillLasts) return;
  watched.last = Sample{*usage.breakdown, now};
  if (std::has_single_bit(++watched.samples))
    watched.earlier = std::exchange(watched.nextEarlier, watched.last);
}

}  // namespace vmfit::agent
