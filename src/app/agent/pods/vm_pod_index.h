#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/agent/pods/vm_pod.h"
#include "core/api/context.h"
#include "core/api/field.h"

namespace vmfit::agent {

/// Decides which of a node's pods hold a VM, and what each needs, from the API objects that it is shown.
///
/// A pod's labels and annotations count for nothing. It is a launcher only if its owner reference names a
/// VMI whose status lists the pod on this node, and every size then comes from that VMI through the engine.
class VmPodIndex {
 public:
  using VmPods = std::vector<std::shared_ptr<const VmPod>>;

  explicit VmPodIndex(std::string node, bool rescues = false) : node_(std::move(node)), rescues_(rescues) {}

  /// A Pod of this node, a VirtualMachineInstance, or an object of the context. A VMI that no pod here
  /// names is dropped. What was known of an unreadable pod or VMI still holds; an unreadable
  /// object of the context counts as absent.
  Result<void> put(const manifest::Value& object);
  /// A VMI that was asked for by name. It may be older than what a watch has brought, so it only fills a gap.
  Result<void> offer(const manifest::Value& vmi);
  void erase(const api::ObjectRef& ref);

  /// The VMIs to ask for now: those of pods that no VMI has vouched for yet. The pauses between tries grow.
  std::vector<api::ObjectRef> dueLookups(std::chrono::steady_clock::time_point now);
  bool hasOpenLookups() const;
  /// Whether rescue or a policy goes by the labels of namespaces, so that those must be shown too.
  bool needsNamespaces() const { return rescues_ || policiesSelectNamespaces(); }
  bool policiesSelectNamespaces() const;

  /// A VmPod that has not changed stays the same object. Pods that cannot be sized are added to `problems`,
  /// once for each change.
  VmPods vmPods(std::vector<Error>& problems);

 private:
  struct Instance {
    api::Vm vm;
    std::optional<Bytes> guestRequested;
  };

  struct Lookup {
    std::chrono::steady_clock::time_point next;
    std::chrono::milliseconds pause{0};
  };

  struct Entry {
    VmPod pod;  ///< What the pod itself tells.
    std::string vmiUid;
    std::optional<Instance> vmi;           ///< Set once it has vouched for the pod.
    std::optional<api::PodTemplate> kata;  ///< For a pod with a runtime class and no VMI.
    Lookup lookup;
    bool outdated = true;
    std::shared_ptr<const VmPod> vmPod;

    bool awaitsVmi() const { return !vmiUid.empty() && !vmi; }
  };

  static Entry readPod(const api::Field& pod);
  Result<void> putPod(const manifest::Value& object);
  Result<void> putVmi(const manifest::Value& object, bool onlyWhereAwaited);
  void outdate(const api::ObjectRef& changed);
  Result<std::optional<VmPod>> launcherPod(const Entry& entry) const;
  Result<std::optional<VmPod>> kataPod(const Entry& entry) const;

  std::string node_;
  bool rescues_;
  api::Context context_;
  std::map<api::ObjectRef, Entry> entries_;
};

api::ObjectRef referenceTo(const manifest::Value& object);

}  // namespace vmfit::agent
