#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "app/agent/measure/usage.h"
#include "core/api/kill_record.h"
#include "core/api/meta.h"

namespace vmfit::agent {

/// A kill, and whose it is.
struct OomKill {
  std::string ns;
  std::string vm;  ///< Empty for a Kata pod.
  /// Set where only the pod's word says that it is a launcher: the VMI with this UID has still to agree.
  std::string claimedVmiUid;
  api::Kill kill;
};

/// Tells OOM kills from the counters of each VM pod's cgroup, and from the status of pods.
///
/// It reads the pod's cgroup, whose counters include its containers' and outlast them. One kill is usually
/// found twice: at once in the counters, and later, with its container's name for certain, in the status.
class KillDetector {
 public:
  using OomKills = std::vector<OomKill>;

  KillDetector(const linux::CgroupTree& cgroups, std::string node);

  /// Readable when some pod's counters have changed. Not open if the kernel has no inotify to give.
  const linux::Descriptor& notices() const { return inotify_; }
  /// Looks at the pods that have notices waiting, and returns how many those were.
  std::size_t takeNotices(Timestamp now);

  void follow(std::span<const std::shared_ptr<const VmPod>> vmPods, Timestamp now);
  /// Any pod of this node; null once it has gone.
  void notePod(const api::ObjectRef& ref, const manifest::Value* pod, Timestamp now);
  void noteSample(const VmPod& vmPod, const Usage& usage, Timestamp now);

  OomKills takeKills() { return std::exchange(kills_, {}); }

 private:
  struct Counters {
    std::int64_t kills = 0;
    std::int64_t limitsHit = 0;  ///< The pod's own limit, or a container's.
    std::int64_t podLimitHit = 0;
  };

  struct Sample {
    api::Breakdown use;
    Timestamp time;
  };

  struct ContainerState {
    std::string name;
    std::string runningId;
    std::optional<Bytes> limit;
    std::string killedId;  ///< Of its latest run, if the kubelet says that was OOM-killed.
    Timestamp killedAt;
    std::int64_t killsCounted = 0;
  };

  struct PodState {
    std::string uid;
    std::string vmi;
    std::string vmiUid;
    std::vector<ContainerState> containers;
    bool ended = false;
  };

  struct Watched {
    PodState pod;
    std::shared_ptr<const VmPod> vmPod;  ///< Kept after the index has dropped it.
    std::optional<linux::Cgroup> cgroup;
    int watch = -1;
    Counters counters;
    Timestamp lastCounted;
    /// `earlier` is from the second quarter of the pod's life: after its boot, and long before `last`.
    std::optional<Sample> last, earlier, nextEarlier;
    std::uint64_t samples = 0;
  };

  using Pods = std::map<api::ObjectRef, Watched>;

  static PodState readPodState(const api::Field& pod);
  static std::optional<Counters> countersOf(const linux::Cgroup& pod);
  static api::Kill::Limit limitBetween(const Counters& before, const Counters& after);
  static const ContainerState* findVictim(Watched& watched);

  void arm(Watched& watched);
  void disarm(Watched& watched);
  void look(const api::ObjectRef& ref, Watched& watched, Timestamp now);
  void report(const api::ObjectRef& ref, const Watched& watched, const ContainerState* victim,
              api::Kill kill);
  void reportStatus(const api::ObjectRef& ref, Watched& watched, std::span<const ContainerState> before);

  const linux::CgroupTree& cgroups_;
  const std::string node_;
  const linux::Descriptor inotify_;
  Pods pods_;
  OomKills kills_;
};

}  // namespace vmfit::agent
