#include "app/controller/vm_index.h"

#include <algorithm>

#include "core/api/ledger.h"
#include "io/daemon/log.h"
#include "io/kube/client.h"

namespace vmfit::controller {

struct Fleet::Sighting {
  Key key;
  std::string facts;  ///< All that a change of is worth a look.
  bool needsWork = false;
  bool held = false;
  bool gone = false;
};

namespace {

bool hasContributions(const model::VmiSpec& spec) {
  return std::ranges::any_of(spec.annotations.entries, [](const auto& annotation) {
    return annotation.first.starts_with(model::kOverheadAnnotationPrefix);
  });
}

std::string factsOf(const model::Instance& vmi) {
  std::string facts =
      fmt::format("{} {} {} {} {}{}{}{}{} {} {} {} {}", vmi.uid, vmi.node, vmi.activePods.size(),
                  static_cast<int>(vmi.hold), vmi.running, vmi.migratable, vmi.migrating, vmi.memoryChanging,
                  vmi.cpuChanging, vmi.guest().count(), vmi.guestRequested.count(), vmi.spec.cpu.sockets,
                  vmi.socketsPlugged);
  for (const auto& [key, value] : vmi.spec.annotations.entries) facts += fmt::format(" {}={}", key, value);
  return facts;
}

/// Not its spec: the controller writes that itself.
std::string factsOf(const model::Launcher& pod) {
  std::string facts = fmt::format("{} {} {}", pod.node, pod.deleting, static_cast<int>(pod.resizing));
  manifest::JsonWriter json(facts);
  if (pod.inForce) writeResources(json, *pod.inForce);
  return facts;
}

}  // namespace

Fleet::Mark& Fleet::Entry::markOf(Kind kind, const std::string& name) {
  if (kind == Kind::Pod) return pods[name];
  if (kind == Kind::Machine) return machine;
  return kind == Kind::Instance ? instance : record;
}

bool Fleet::Entry::needsWork() const {
  const bool podNeedsWork = std::ranges::any_of(pods, [](const auto& pod) { return pod.second.needsWork; });
  return instance.list != 0 &&
         (busy || machine.needsWork || instance.needsWork || record.needsWork || podNeedsWork);
}

Result<Fleet::Sighting> Fleet::sight(Kind kind, const manifest::Node& object) const {
  const Key key{std::string(kube::metadataOf(object, "namespace")),
                std::string(kube::metadataOf(object, "name"))};
  switch (kind) {
    case Kind::Machine:
      return model::readWith(model::readMachine, object).map([&](const model::Machine& machine) {
        return Sighting{key,
                        fmt::format("{} {} {}", machine.uid, machine.request, machine.instancetypeRevision),
                        machine.restartRequired || hasContributions(machine.vm.spec)};
      });
    case Kind::Instance:
      return model::readWith(model::readInstance, object).map([&](const model::Instance& vmi) {
        const auto ledger = model::ledgerOf(vmi.spec.annotations);
        const bool couldShrink = inPlace_.shrink && vmi.guest() > vmi.guestAtBoot;
        return Sighting{key, factsOf(vmi),
                        isOurs(vmi.hold) || vmi.memoryChanging || vmi.cpuChanging || couldShrink ||
                            (ledger && !ledger->growth.empty()) || ledgerIsBehind_(vmi),
                        isOurs(vmi.hold)};
      });
    case Kind::Pod:
      return model::readWith(model::readLauncher, object).map([&](const model::Launcher& pod) {
        return Sighting{.key = {key.ns, pod.instance},
                        .facts = factsOf(pod),
                        .needsWork = pod.missedByWebhook,
                        .gone = pod.ended || pod.instance.empty()};
      });
    case Kind::Record: break;
  }
  return model::readWith(model::readRecord, object).map([&](const model::Record& record) {
    const model::OrderResult result = record.result.value_or(model::OrderResult());
    return Sighting{key, fmt::format("{} {}", result.serial, static_cast<int>(result.state)),
                    !record.resize.isOver()};
  });
}

void Fleet::put(Kind kind, const manifest::Node& object) {
  const std::string name(kube::metadataOf(object, "name"));
  const auto seen = checked([&] { return sight(kind, object); }).and_then([](auto&& inner) { return inner; });
  if (!seen) {
    serve::log(serve::Level::Warning, "ignoring an object that cannot be read",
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

void Fleet::forget(Kind kind, std::map<Key, Entry>::iterator at, const std::string& name) {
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

void Fleet::erase(Kind kind, const manifest::Node& object) {
  const std::string name(kube::metadataOf(object, "name"));
  Key key{std::string(kube::metadataOf(object, "namespace")), name};
  if (kind == Kind::Pod) {
    const auto pod = model::readWith(model::readLauncher, object);
    key.name = pod ? pod->instance : "";
  }
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) forget(kind, at, name);
}

void Fleet::startList(Kind kind) {
  const std::scoped_lock lock(mutex_);
  ++listOf(kind);
}

void Fleet::finishList(Kind kind) {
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

void Fleet::setBusy(const Key& key, bool busy) {
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) at->second.busy = busy;
}

void Fleet::setShrinkUnmet(const Key& key, bool unmet) {
  const std::scoped_lock lock(mutex_);
  if (const auto at = entries_.find(key); at != entries_.end()) at->second.shrinkUnmet = unmet;
}

void Fleet::sweep(const std::function<bool(std::string_view ns)>& reaches) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (entry.needsWork() || (entry.instance.list != 0 && reaches(key.ns)))
      queue_.add(key, WorkQueue::Priority::Sweep);
  }
}

Fleet::Versions Fleet::versionsOf(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto at = entries_.find(key);
  if (at == entries_.end()) return {};
  const Entry& entry = at->second;
  Versions versions{entry.machine.version, entry.instance.version, entry.record.version};
  for (const auto& [name, pod] : entry.pods) versions.pods.emplace(name, pod.version);
  return versions;
}

Fleet::Totals Fleet::totals() const {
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
