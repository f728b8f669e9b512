#include "app/controller/vm_index.h"

#include <algorithm>

#include "core/api/autoscale.h"
#include "core/api/ledger.h"
#include "core/resize/migration_target.h"
#include "io/daemon/log.h"

namespace vmfit::controller {
namespace {

bool hasContributions(const api::VmiSpec& spec) {
  return std::ranges::any_of(spec.annotations.entries, [](const auto& annotation) {
    return annotation.first.starts_with(api::kOverheadAnnotationPrefix);
  });
}

std::size_t hashOf(std::string_view facts) { return std::hash<std::string_view>()(facts); }

std::string factsOf(const api::Instance& vmi) {
  std::string facts =
      fmt::format("{} {} {} {} {}{}{}{}{} {} {} {} {} {}", vmi.uid, vmi.node, vmi.activePods.size(),
                  static_cast<int>(vmi.hold), vmi.running, vmi.migratable, vmi.migrating, vmi.memoryChanging,
                  vmi.cpuChanging, vmi.guest().count(), vmi.guestRequested.count(), vmi.spec.cpu.sockets,
                  vmi.socketsPlugged, resize::lagsBehindShrink(vmi));
  for (const auto& [key, value] : vmi.spec.annotations.entries) facts += fmt::format(" {}={}", key, value);
  return facts;
}

/// Not its spec: the controller writes that itself.
std::string factsOf(const api::Launcher& pod) {
  std::string facts = fmt::format("{} {} {}", pod.node, pod.deleting, static_cast<int>(pod.resizing));
  manifest::JsonWriter json(facts);
  if (pod.inForce) writeResources(json, *pod.inForce);
  return facts;
}

}  // namespace

VmIndex::Tracked& VmIndex::Entry::object(Kind kind, const std::string& name) {
  if (kind == Kind::Pod) return pods[name];
  if (kind == Kind::Machine) return machine;
  return kind == Kind::Instance ? instance : record;
}

bool VmIndex::Entry::needsWork() const {
  const bool podNeedsWork = std::ranges::any_of(pods, [](const auto& pod) { return pod.second.needsWork; });
  return instance.exists &&
         (busy || machine.needsWork || instance.needsWork || record.needsWork || podNeedsWork);
}

Result<VmIndex::Summary> VmIndex::summarize(Kind kind, const manifest::Value& object) const {
  switch (kind) {
    case Kind::Machine:
      return api::readWith(api::readMachine, object).map([](const api::Machine& vm) {
        return Summary{.hash = hashOf(fmt::format("{} {} {} {}", vm.uid, vm.request, vm.instancetypeRevision,
                                                  autoscaleSettingsText(vm.annotations))),
                       .needsWork = vm.restartRequired || hasContributions(vm.vm.spec) ||
                                    vm.annotations.contains(api::kAutoscaleAnnotation) ||
                                    vm.vm.spec.annotations.contains(api::kBootMemoryAnnotation)};
      });
    case Kind::Instance:
      return api::readWith(api::readInstance, object).map([&](const api::Instance& vmi) {
        const auto ledger = api::ledgerOf(vmi.spec.annotations);
        const bool hasGrown = inPlace_.guest && vmi.guest() > vmi.guestAtBoot;
        return Summary{.hash = hashOf(factsOf(vmi)),
                       .needsWork = isOurs(vmi.hold) || vmi.memoryChanging || vmi.cpuChanging || hasGrown ||
                                    (ledger && !ledger->growth.empty()) ||
                                    vmi.spec.annotations.contains(api::kInPlaceOnlyAnnotation) ||
                                    ledgerIsBehind_(vmi),
                       .held = isOurs(vmi.hold)};
      });
    case Kind::Pod:
      return api::readWith(api::readLauncher, object).map([](const api::Launcher& pod) {
        return Summary{.hash = hashOf(factsOf(pod)),
                       .needsWork = pod.missedByWebhook,
                       .instance = pod.ended ? "" : pod.instance};
      });
    case Kind::Record: break;
  }
  return api::readWith(api::readRecord, object).map([](const api::Record& record) {
    const api::OrderResult result = record.result.value_or(api::OrderResult());
    return Summary{.hash = hashOf(fmt::format("{} {}", result.serial, nameOf(result.state))),
                   .needsWork = !record.resize.isOver()};
  });
}

void VmIndex::apply(Kind kind, const kube::Change<Summary>& change) {
  const Key& key = change.key;
  if (change.error) {
    return daemon::log(daemon::Level::Warning, "ignoring an object that cannot be read",
                       {{"namespace", key.ns}, {"name", key.name}, {"error", change.error->message}});
  }
  const std::scoped_lock lock(mutex_);
  if (kind != Kind::Pod) return change.value ? put(kind, key, change) : forget(kind, key, key.name);

  const std::string instance = change.value ? change.value->instance : "";
  if (const auto former = instanceOfPod_.extract(key); former && former.mapped() != instance)
    forget(kind, {key.ns, former.mapped()}, key.name);
  if (instance.empty()) return;
  instanceOfPod_.emplace(key, instance);
  put(kind, {key.ns, instance}, change);
}

void VmIndex::put(Kind kind, const Key& vm, const kube::Change<Summary>& change) {
  const Summary& now = *change.value;
  Entry& entry = entries_[vm];
  const Tracked before = std::exchange(
      entry.object(kind, change.key.name),
      {.exists = true, .needsWork = now.needsWork, .hash = now.hash, .version = change.version});
  if (kind == Kind::Instance && now.held != entry.heldSince.has_value())
    entry.heldSince = now.held ? std::optional(WorkQueue::Clock::now()) : std::nullopt;
  if (now.hash == before.hash && (before.needsWork || !now.needsWork)) return;

  // An edit of a VM may be one that KubeVirt does nothing about.
  const bool edited = kind == Kind::Machine && before.exists && entry.instance.exists;
  const bool urgent = before.exists || entry.busy || entry.heldSince || entry.record.needsWork;
  if (edited || before.needsWork || entry.needsWork())
    queue_.add(vm, urgent ? WorkQueue::Priority::Resize : WorkQueue::Priority::Sweep);
}

void VmIndex::forget(Kind kind, const Key& vm, const std::string& name) {
  Entry& entry = entries_[vm];
  const bool existed = std::exchange(entry.object(kind, name), {}).exists;
  if (kind == Kind::Pod) entry.pods.erase(name);
  if (kind == Kind::Instance) {
    entry.heldSince.reset();
    entry.shrinkUnmet = false;
  }
  // The pod that a migration leaves may have been made for fewer sockets than it has ended with.
  const bool migrated = kind == Kind::Pod && inPlace_.guest && entry.instance.exists && !entry.pods.empty();
  if (existed && (migrated || entry.needsWork())) queue_.add(vm);
  if (!entry.machine.exists && !entry.instance.exists && !entry.record.exists && entry.pods.empty())
    entries_.erase(vm);
}

void VmIndex::setBusy(const Key& key, bool busy) {
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) at->second.busy = busy;
}

void VmIndex::setShrinkUnmet(const Key& key, bool unmet) {
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) at->second.shrinkUnmet = unmet;
}

void VmIndex::sweep(const std::function<bool(std::string_view ns)>& reaches) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (entry.needsWork() || (entry.instance.exists && reaches(key.ns)))
      queue_.add(key, WorkQueue::Priority::Sweep);
  }
}

VmIndex::Versions VmIndex::versionsOf(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto at = entries_.find(key);
  if (at == entries_.end()) return {};
  const Entry& entry = at->second;
  Versions versions{entry.machine.version, entry.instance.version, entry.record.version};
  for (const auto& [name, pod] : entry.pods) versions.pods.emplace(name, pod.version);
  return versions;
}

VmIndex::Totals VmIndex::totals() const {
  const std::scoped_lock lock(mutex_);
  const auto now = WorkQueue::Clock::now();
  Totals totals;
  for (const auto& [key, entry] : entries_) {
    if (!entry.instance.exists) continue;
    ++totals.instances;
    totals.resizing += entry.record.needsWork ? 1 : 0;
    totals.unmetShrinks += entry.shrinkUnmet ? 1 : 0;
    if (!entry.heldSince) continue;
    ++totals.held;
    totals.longestHold = std::max<std::chrono::duration<double>>(totals.longestHold, now - *entry.heldSince);
  }
  return totals;
}

}  // namespace vmfit::controller
