#include "app/controller/vm_index.h"

#include <algorithm>

#include "core/api/ledger.h"
#include "io/daemon/log.h"
#include "io/kube/client.h"

namespace vmfit::controller {

struct VmIndex::Sighting {
  Key key;
  std::string facts;  ///< All that a change of is worth a look.
  bool needsWork = false;
  bool held = false;
  bool gone = false;
};

namespace {

bool hasContributions(const api::VmiSpec& spec) {
  return std::ranges::any_of(spec.annotations.entries, [](const auto& annotation) {
    return annotation.first.starts_with(api::kOverheadAnnotationPrefix);
  });
}

std::string factsOf(const api::Instance& vmi) {
  std::string facts =
      fmt::format("{} {} {} {} {}{}{}{}{} {} {} {} {}", vmi.uid, vmi.node, vmi.activePods.size(),
                  static_cast<int>(vmi.hold), vmi.running, vmi.migratable, vmi.migrating, vmi.memoryChanging,
                  vmi.cpuChanging, vmi.guest().count(), vmi.guestRequested.count(), vmi.spec.cpu.sockets,
                  vmi.socketsPlugged);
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

VmIndex::Mark& VmIndex::Entry::markOf(Kind kind, const std::string& name) {
  if (kind == Kind::Pod) return pods[name];
  if (kind == Kind::Machine) return machine;
  return kind == Kind::Instance ? instance : record;
}

bool VmIndex::Entry::needsWork() const {
  const bool podNeedsWork = std::ranges::any_of(pods, [](const auto& pod) { return pod.second.needsWork; });
  return instance.list != 0 &&
         (busy || machine.needsWork || instance.needsWork || record.needsWork || podNeedsWork);
}

Result<VmIndex::Sighting> VmIndex::sight(Kind kind, const manifest::Value& object) const {
  const Key key{std::string(kube::metadataOf(object, "namespace")),
                std::string(kube::metadataOf(object, "name"))};
  switch (kind) {
    case Kind::Machine:
      return api::readWith(api::readMachine, object).map([&](const api::Machine& machine) {
        return Sighting{key,
                        fmt::format("{} {} {}", machine.uid, machine.request, machine.instancetypeRevision),
                        machine.restartRequired || hasContributions(machine.vm.spec)};
      });
    case Kind::Instance:
      return api::readWith(api::readInstance, object).map([&](const api::Instance& vmi) {
        const auto ledger = api::ledgerOf(vmi.spec.annotations);
        const bool couldShrink = inPlace_.shrink && vmi.guest() > vmi.guestAtBoot;
        return Sighting{key, factsOf(vmi),
                        isOurs(vmi.hold) || vmi.memoryChanging || vmi.cpuChanging || couldShrink ||
                            (ledger && !ledger->growth.empty()) || ledgerIsBehind_(vmi),
                        isOurs(vmi.hold)};
      });
    case Kind::Pod:
      return api::readWith(api::readLauncher, object).map([&](const api::Launcher& pod) {
        return Sighting{.key = {key.ns, pod.instance},
                        .facts = factsOf(pod),
                        .needsWork = pod.missedByWebhook,
                        .gone = pod.ended || pod.instance.empty()};
      });
    case Kind::Record: break;
  }
  return api::readWith(api::readRecord, object).map([&](const api::Record& record) {
    const api::OrderResult result = record.result.value_or(api::OrderResult());
    return Sighting{key, fmt::format("{} {}", result.serial, static_cast<int>(result.state)),
                    !record.resize.isOver()};
  });
}

void VmIndex::put(Kind kind, const manifest::Value& object) {
  const std::string name(kube::metadataOf(object, "name"));
  const auto seen = checked([&] { return sight(kind, object); }).and_then([](auto&& inner) { return inner; });
  if (!seen) {
    daemon::log(daemon::Level::Warning, "ignoring an object that cannot be read",
                {{"namespace", kube::metadataOf(object, "namespace")},
                 {"name", name},
                 {"error", seen.error().message}});
    return;
  }
  const std::scoped_lock lock(mutex_);
  const auto at = entries_.try_emplace(seen->key).first;
  if (seen->gone) return forget(kind, at, name);

  Entry& entry = at->second;
  const Mark mark{std::string(kube::metadataOf(object, "resourceVersion")),
                  std::hash<std::string>()(seen->facts), listOf(kind), seen->needsWork};
  const Mark before = std::exchange(entry.markOf(kind, name), mark);
  if (kind == Kind::Instance && seen->held != entry.heldSince.has_value())
    entry.heldSince = seen->held ? std::optional(WorkQueue::Clock::now()) : std::nullopt;
  if (mark.hash == before.hash && (before.needsWork || !mark.needsWork)) return;

  // An edit of a VM may be one that KubeVirt does nothing about.
  const bool edited = kind == Kind::Machine && before.list != 0 && entry.instance.list != 0;
  const bool urgent = before.list != 0 || entry.busy || entry.heldSince || entry.record.needsWork;
  if (edited || before.needsWork || entry.needsWork())
    queue_.add(seen->key, urgent ? WorkQueue::Priority::Resize : WorkQueue::Priority::Sweep);
}

void VmIndex::forget(Kind kind, std::map<Key, Entry>::iterator at, const std::string& name) {
  Entry& entry = at->second;
  const bool known = std::exchange(entry.markOf(kind, name), {}).list != 0;
  if (kind == Kind::Pod) entry.pods.erase(name);
  if (kind == Kind::Instance) {
    entry.heldSince.reset();
    entry.shrinkUnmet = false;
  }
  if (known && entry.needsWork()) queue_.add(at->first);
  if (entry.machine.list == 0 && entry.instance.list == 0 && entry.record.list == 0 && entry.pods.empty())
    entries_.erase(at);
}

void VmIndex::erase(Kind kind, const manifest::Value& object) {
  const std::string name(kube::metadataOf(object, "name"));
  Key key{std::string(kube::metadataOf(object, "namespace")), name};
  if (kind == Kind::Pod) {
    const auto pod = api::readWith(api::readLauncher, object);
    key.name = pod ? pod->instance : "";
  }
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) forget(kind, at, name);
}

void VmIndex::startList(Kind kind) {
  const std::scoped_lock lock(mutex_);
  ++listOf(kind);
}

void VmIndex::finishList(Kind kind) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<Key, std::string>> gone;
  for (auto& [key, entry] : entries_) {
    const auto check = [&, &owner = key](const std::string& name, const Mark& mark) {
      if (mark.list != 0 && mark.list != listOf(kind)) gone.emplace_back(owner, name);
    };
    if (kind != Kind::Pod) {
      check(key.name, entry.markOf(kind, key.name));
      continue;
    }
    for (const auto& [name, mark] : entry.pods) check(name, mark);
  }
  for (const auto& [key, name] : gone) forget(kind, entries_.find(key), name);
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
    if (entry.needsWork() || (entry.instance.list != 0 && reaches(key.ns)))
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
    if (entry.instance.list == 0) continue;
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
