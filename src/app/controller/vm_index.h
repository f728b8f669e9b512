#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "app/controller/work_queue.h"
#include "core/api/installation.h"
#include "core/api/running.h"
#include "core/base/result.h"
#include "core/manifest/value.h"

namespace vmfit::controller {

/// Turns what the watches bring into keys for the queue. Thread-safe.
///
/// It keeps no objects, only their versions, a hash of the fields that matter, and the names of each VMI's
/// pods. A worker reads what it needs from the API server, so ten thousand VMs at rest cost a few MiB.
class VmIndex {
 public:
  enum class Kind : std::uint8_t { Machine, Instance, Pod, Record };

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

  void startList(Kind kind);
  /// Forgets the objects of this kind that were not put since `startList`.
  void finishList(Kind kind);
  void put(Kind kind, const manifest::Value& object);
  void erase(Kind kind, const manifest::Value& object);

  /// While this is set, any change of the VM's objects queues it.
  void setBusy(const Key& key, bool busy);
  void setShrinkUnmet(const Key& key, bool unmet);
  /// Queues the VMIs of the namespaces that a policy `reaches`, and those that may have growth to give back.
  void sweep(const std::function<bool(std::string_view ns)>& reaches);

  Versions versionsOf(const Key& key) const;
  Totals totals() const;

 private:
  struct Mark {
    std::string version;
    std::size_t hash = 0;
    std::uint32_t list = 0;  ///< Zero where there is no such object.
    bool needsWork = false;  ///< Or may: nothing is lost by a look.
  };

  struct Entry {
    Mark machine;
    Mark instance;
    Mark record;
    std::map<std::string, Mark> pods;
    std::optional<WorkQueue::Clock::time_point> heldSince;
    bool busy = false;
    bool shrinkUnmet = false;

    Mark& markOf(Kind kind, const std::string& name);
    bool needsWork() const;
  };

  struct Sighting;

  Result<Sighting> sight(Kind kind, const manifest::Value& object) const;
  void forget(Kind kind, std::map<Key, Entry>::iterator at, const std::string& name);
  std::uint32_t& listOf(Kind kind) { return lists_.at(static_cast<std::size_t>(kind)); }

  WorkQueue& queue_;
  const api::InPlace inPlace_;
  const LedgerIsBehind ledgerIsBehind_;
  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::array<std::uint32_t, 4> lists_{1, 1, 1, 1};
};

}  // namespace vmfit::controller
