#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "app/controller/work_queue.h"
#include "core/api/installation.h"
#include "core/api/running.h"
#include "io/kube/informer.h"

namespace vmfit::controller {

/// Turns what the informers bring into keys for the queue. Thread-safe.
///
/// It keeps no objects, only their versions, a hash of the fields that matter, and the names of each VMI's
/// pods. A worker reads what it needs from the API server, so ten thousand VMs at rest cost a few MiB.
class VmIndex {
 public:
  enum class Kind : std::uint8_t { Machine, Instance, Pod, Record };

  /// All that is kept of one object.
  struct Summary {
    std::size_t hash = 0;    ///< Of the fields whose change is worth a pass.
    bool needsWork = false;  ///< Or may: nothing is lost by a pass.
    bool held = false;
    std::string instance;  ///< The VMI of a pod, until the pod ends.
  };

  struct Totals {
    std::size_t instances = 0;
    std::size_t held = 0;
    std::size_t resizing = 0;
    std::size_t unmetShrinks = 0;
    std::chrono::duration<double> longestHold{};
  };

  /// The resource versions that the watches brought last. Empty where there is no such object.
  struct Versions {
    std::string machine;
    std::string instance;
    std::string record;
    std::map<std::string, std::string> pods;  ///< The launchers that have not ended, by name.
  };

  /// Tells whether a VMI is due overhead that the webhook has not booked.
  using LedgerIsBehind = std::function<bool(const api::Instance&)>;

  VmIndex(WorkQueue& queue, api::InPlace inPlace, LedgerIsBehind ledgerIsBehind)
      : queue_(queue), inPlace_(inPlace), ledgerIsBehind_(std::move(ledgerIsBehind)) {}

  /// The informers' transform. May throw Overflow.
  Result<Summary> summarize(Kind kind, const manifest::Value& object) const;
  /// What was known of an object that cannot be read still holds.
  void apply(Kind kind, const kube::Change<Summary>& change);

  /// While this is set, any change of the VM's objects queues it.
  void setBusy(const Key& key, bool busy);
  void setShrinkUnmet(const Key& key, bool unmet);
  /// Queues the VMIs of the namespaces that a policy `reaches`, and those that may have growth to give back.
  void sweep(const std::function<bool(std::string_view ns)>& reaches);

  Versions versionsOf(const Key& key) const;
  Totals totals() const;

 private:
  struct Tracked {
    bool exists = false;
    bool needsWork = false;
    std::size_t hash = 0;
    std::string version;
  };

  /// The objects of one VM.
  struct Entry {
    Tracked machine;
    Tracked instance;
    Tracked record;
    std::map<std::string, Tracked> pods;
    std::optional<WorkQueue::Clock::time_point> heldSince;
    bool busy = false;
    bool shrinkUnmet = false;

    Tracked& object(Kind kind, const std::string& name);
    bool needsWork() const;
  };

  void put(Kind kind, const Key& vm, const kube::Change<Summary>& change);
  void forget(Kind kind, const Key& vm, const std::string& name);

  WorkQueue& queue_;
  const api::InPlace inPlace_;
  const LedgerIsBehind ledgerIsBehind_;
  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::map<Key, std::string> instanceOfPod_;
};

}  // namespace vmfit::controller
