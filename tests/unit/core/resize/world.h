#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/autoscale/guest_meter.h"
#include "core/resize/hotplug.h"
#include "core/resize/planner.h"

namespace vmfit::test {

/// One VM in a cluster, in which each actor makes one move at a time, in an order that a seed decides.
///
/// vmfit's decisions are the real ones: `nextResizeStep`, `steerWrite`, `reviseLedger`, `nextHotplugStep`,
/// `GuestMeter` and `nextAutoscaleStep`.
/// The API server, KubeVirt, the kubelet and the guest are models, and oracle.h has their arithmetic.
class World {
 public:
  enum class Sizing : std::uint8_t { ByOwner, Autoscaled };
  /// A quick kubelet merges its report of an allocation with that of the finished resize.
  enum class Kubelet : std::uint8_t { ReportsOnce, ReportsAllocation };

  explicit World(std::uint64_t seed, Sizing sizing = Sizing::ByOwner, Kubelet kubelet = Kubelet::ReportsOnce);
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Edits and faults, then calm until nothing moves, a few times over. Returns the first promise that was
  /// broken, or nothing.
  std::string run();

  /// How it ended: a record's phase and reason, or "Untouched" or "Deleted".
  std::string outcome() const;
  /// The situations that it went through, such as "edit in GrowingPod".
  const std::set<std::string>& situations() const { return situations_; }
  const std::string& story() const { return story_; }

 private:
  struct Pod {
    api::Launcher object;
    api::Resources allocated;
    api::Resources cgroup;
    Bytes renderedFor;
  };

  /// What a reader may be shown: any state since the controller's own last write of that object.
  template <typename T>
  using History = std::vector<T>;

  bool chance(int percent) { return pick(100) < percent; }
  bool fault(int percent) { return stormy_ && chance(percent * faultiness_); }
  int pick(int count) { return static_cast<int>(random_() % static_cast<std::uint64_t>(count)); }
  template <typename T>
  const T& read(const History<T>& history) {
    return fault(8) ? history[static_cast<std::size_t>(pick(static_cast<int>(history.size())))]
                    : history.back();
  }
  std::string nextVersion() { return std::to_string(++version_); }
  void tell(const std::string& what);
  void require(bool promise, const char* what);

  void admit(api::Instance vmi, resize::InstanceWrite write);
  void store(api::Instance vmi);
  void publishPods();
  Pod newPod(const std::string& node);

  void move();
  void settle();
  void owner();
  void vmController();
  void vmiController();
  void virtHandler();
  void migration();
  void finishMigration();
  void kubelet();
  void guest();
  void agent();
  void agentCalls();
  void controller();
  bool controllerWrites(const resize::ResizeStep& step);
  bool resizePod(const resize::ResizePod& step);
  void checkLimits();
  void checkTheEnd();
  void checkThePod();

  // world_autoscaler.cpp
  void beginAutoscaling();
  void editMachine(api::Machine machine);
  void workload();
  void gitOps();
  void agentReads();
  bool autoscalerWrites();
  bool autoscalerEdits(const api::MachineEdit& edit);
  void letPeakDecay();

  std::mt19937_64 random_;
  Kubelet kubelet_;
  std::string story_;
  std::string broken_;
  std::set<std::string> situations_;
  bool stormy_ = true;
  int faultiness_ = 0;
  int edits_ = 0;
  std::int64_t version_ = 0;
  std::int64_t changes_ = 0;
  std::chrono::sys_seconds now_;

  api::Context context_;
  sizing::Environment env_;
  bool webhookUp_ = true;
  bool leaseFresh_ = true;

  api::VmiSpec booted_;
  History<api::Machine> machine_;
  History<api::Instance> vmi_;
  History<std::vector<api::Launcher>> launchers_;
  History<std::optional<api::Record>> record_{std::nullopt};
  std::int64_t wantedSockets_ = 1;
  Bytes annotated_;  ///< The overhead that the owner asks for.
  Bytes mostAnnotated_;
  std::vector<Pod> pods_;  ///< The first runs the domain.

  resize::Domain domain_;
  Bytes guestUsed_;
  Bytes overheadUsed_;
  std::optional<Bytes> lockNeeded_;
  Bytes lockLimit_;
  bool hasDriver_ = true;
  bool agentUp_ = true;
  api::Launcher::Resizing nodeAnswer_ = api::Launcher::Resizing::Done;
  bool handedOverUnseen_ = false;
  /// KubeVirt has plugged memory into too small a pod while the webhook was away. The controller is to
  /// enlarge it.
  bool overfilledUnseen_ = false;
  bool stockPodOutdated_ = false;  ///< It made the pod for a size that it has since replaced with another.
  bool loweringFailed_ = false;    ///< The API server refused to lower the pod, or the kubelet took too long.

  int reads_ = 0;  ///< How far the controller has come in reading its objects.
  resize::Observed observed_;
  std::optional<api::Record> agentsRecord_;
  std::optional<resize::HotplugStep> agentsCall_;
  std::string agentsPod_;
  Bytes hadAtAgentsLook_;

  struct Autoscaling {
    api::AutoscaleSettings settings;
    bool ownerEdits = false;
    bool revertedByGit = false;
    int reverts = 0;
    bool busy = false;
    std::chrono::nanoseconds vcpuTime{};
    Timestamp lastRead;
    std::optional<autoscale::GuestMeter> meter;
    std::string meteredPod;
    History<std::optional<api::AutoscaleRecord>> record{std::nullopt};
    std::optional<api::AutoscaleRecord> observed;
    Timestamp lastEdit;
    std::optional<Timestamp> grewAt;
    bool withdrewSocket = false;
    std::optional<Bytes> shrankTo;  ///< At the present use.
  };
  std::optional<Autoscaling> autoscaling_;
};

}  // namespace vmfit::test
