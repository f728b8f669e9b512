#include "query/why/workload_evidence.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "core/sizing/kata/profile.h"

namespace vmfit::diagnosis {
namespace {

constexpr std::string_view kMigrationKind = "VirtualMachineInstanceMigration";

// The API server cuts the stem of a generated name, and adds a few random characters.
constexpr std::string_view kLauncherPrefix = "virt-launcher-";
constexpr std::size_t kLongestStem = 58;
constexpr std::size_t kRandomCharacters = 5;

/// For a pod that has gone.
bool isNamedLikeLauncher(std::string_view pod, std::string_view vmi) {
  const std::string stem = fmt::format("{}{}-", kLauncherPrefix, vmi).substr(0, kLongestStem);
  return pod.size() == stem.size() + kRandomCharacters && pod.starts_with(stem) &&
         pod.find('-', stem.size()) == std::string::npos;
}

/// Empty if it is no launcher's name, or may have been cut.
std::string vmiInNameOf(std::string_view pod) {
  const std::size_t dash = pod.rfind('-');
  if (!pod.starts_with(kLauncherPrefix) || dash < kLauncherPrefix.size() || dash + 1 >= kLongestStem)
    return {};
  const std::string_view vmi = pod.substr(kLauncherPrefix.size(), dash - kLauncherPrefix.size());
  return std::string(isNamedLikeLauncher(pod, vmi) ? vmi : "");
}

using Names = std::unordered_set<std::string_view>;

bool concerns(const Remark& event, const Dossier& dossier, const Names& knownPods) {
  const model::ObjectRef& about = event.about;
  const model::ObjectRef& subject = dossier.subject;
  if (dossier.isPod()) return about == subject;
  if (about.kind == "VirtualMachine" || about.kind == "VirtualMachineInstance")
    return about.name == subject.name;
  return dossier.podsAndMigrations.contains(about) ||
         (about.kind == "Pod" && isNamedLikeLauncher(about.name, subject.name) &&
          !knownPods.contains(about.name));
}

/// Tells an object from an earlier one of its name.
std::string identityOf(const Remark& remark) {
  return fmt::format("{}/{}/{}", remark.about.kind, remark.about.name, remark.aboutUid);
}

void collectTraces(Dossier& dossier, const Evidence::InNamespace& evidence) {
  const model::ObjectRef& subject = dossier.subject;
  for (const Trace& trace : evidence.traces) {
    if (dossier.isPod() ? trace.ref == subject : trace.vmi == subject.name) {
      (trace.ref.kind == kMigrationKind ? dossier.migrations : dossier.pods).push_back(&trace);
    } else if (!dossier.isPod() && trace.ref.name == subject.name) {
      if (trace.ref.kind == "VirtualMachine") dossier.machine = &trace;
      if (trace.ref.kind == "VirtualMachineInstance") dossier.instance = &trace;
    }
  }
  for (std::vector<const Trace*>* traces : {&dossier.pods, &dossier.migrations}) {
    std::ranges::sort(*traces, {}, [](const Trace* trace) { return std::tie(trace->created, trace->ref); });
    traces->erase(std::ranges::unique(*traces, {}, &Trace::ref).begin(), traces->end());
    for (const Trace* trace : *traces) dossier.podsAndMigrations.emplace(trace->ref, trace);
  }

  std::vector<const Trace*> all{dossier.machine, dossier.instance};
  all.insert(all.end(), dossier.pods.begin(), dossier.pods.end());
  all.insert(all.end(), dossier.migrations.begin(), dossier.migrations.end());
  std::erase(all, nullptr);
  for (const Trace* trace : all) {
    for (const Remark& remark : trace->remarks) dossier.conditions.push_back(&remark);
  }
}

void collectEvents(Dossier& dossier, const Evidence::InNamespace& evidence) {
  Names knownPods;
  for (const Trace& trace : evidence.traces) {
    if (trace.ref.kind == "Pod") knownPods.insert(trace.ref.name);
  }
  std::vector<const Remark*>& events = dossier.events;
  for (const Remark& event : evidence.events) {
    if (concerns(event, dossier, knownPods)) events.push_back(&event);
  }
  // Of two copies of an Event, the later one stays.
  std::ranges::sort(events, std::greater(), [](const Remark* event) {
    return std::tie(event->eventName, event->count, event->time, event->message);
  });
  const auto areCopies = [](const Remark* a, const Remark* b) {
    return !a->eventName.empty() && a->eventName == b->eventName;
  };
  events.erase(std::ranges::unique(events, areCopies).begin(), events.end());
  std::ranges::stable_sort(events, {}, &Remark::time);
  for (const Remark* event : events) {
    if (event->reason == "Started") dossier.firstStart.emplace(identityOf(*event), event);
    if (event->message.starts_with("Created virtual machine pod"))
      dossier.firstPod.emplace(identityOf(*event), event);
  }
}

/// Whether this very VMI had come that far before the remark was made.
bool wasUnderWay(const Dossier& dossier, const Remark& remark) {
  const Trace* vmi = dossier.instance;
  if (vmi != nullptr &&
      (remark.aboutUid.empty() || remark.aboutUid == vmi->uid || remark.about.kind != vmi->ref.kind)) {
    if (vmi->runningSince && remark.time) return *vmi->runningSince < *remark.time;
    if (vmi->phase == "Running" && !remark.condition.empty()) return true;
  }
  const auto cameAfter = [&](const auto& firsts) {
    const auto first = firsts.find(identityOf(remark));
    return first != firsts.end() && first->second->time < remark.time;
  };
  // Only a migration asks for a second launcher.
  return cameAfter(dossier.firstStart) || (remark.reason == "FailedCreate" && cameAfter(dossier.firstPod));
}

}  // namespace

bool Dossier::mayBeKata() const {
  if (!isPod()) return false;
  if (pods.empty() || killRecord != nullptr) return true;
  const std::string& name = pods.back()->spec.runtimeClass;
  return sizing::isKata(name, env->context->runtimeClass(name), env->kata);
}

bool Dossier::isEmpty() const {
  return !machine && !instance && pods.empty() && migrations.empty() && events.empty() && !killRecord &&
         !resizeRecord;
}

bool Dossier::isRunning() const {
  if (isPod()) return !pods.empty() && pods.back()->phase == "Running";
  if (instance) return instance->phase == "Running";
  return machine != nullptr &&
         (machine->phase == "Running" || machine->phase == "Migrating" || machine->phase == "Paused");
}

const Trace* Dossier::podNamed(std::string_view name) const {
  const model::ObjectRef ref{"Pod", subject.ns, std::string(name)};
  const auto found = podsAndMigrations.find(ref);
  return found == podsAndMigrations.end() ? nullptr : found->second;
}

const checks::Finding* Dossier::finding(checks::Rule rule,
                                        std::initializer_list<checks::Phase> phases) const {
  for (const checks::Phase phase : phases) {
    for (const checks::Finding& each : findings) {
      if (each.rule == rule && each.phase == phase) return &each;
    }
  }
  return nullptr;
}

Trouble Dossier::stageOf(const Remark& remark) const {
  if (isPod()) return Trouble::Start;
  const bool ofPod = remark.about.kind == "Pod";
  const Trace* pod = ofPod ? podNamed(remark.about.name) : nullptr;
  const bool migrating =
      remark.about.kind == kMigrationKind || (pod ? pod->migrationTarget : wasUnderWay(*this, remark));
  if (!migrating) return Trouble::Start;
  // KubeVirt hotplugs by migrating.
  return instance != nullptr && instance->resizing ? Trouble::Resize : Trouble::Migration;
}

Dossier dossierOf(const model::ObjectRef& subject, const Evidence& all) {
  Dossier dossier{.subject = subject};
  const auto found = all.namespaces.find(subject.ns);
  if (found == all.namespaces.end()) return dossier;
  const Evidence::InNamespace& evidence = found->second;
  collectTraces(dossier, evidence);
  collectEvents(dossier, evidence);
  for (const model::KillRecord& record : evidence.kills) {
    const bool isIt = dossier.isPod() ? record.last.pod == subject.name : record.vm == subject.name;
    if (!isIt) continue;
    if (!dossier.killRecord || dossier.killRecord->last.time < record.last.time) dossier.killRecord = &record;
  }
  for (const model::Record& record : evidence.resizes) {
    if (dossier.isPod() || record.name != subject.name) continue;
    if (!dossier.instance || dossier.instance->uid == record.instanceUid) dossier.resizeRecord = &record;
  }
  return dossier;
}

Cause causeFrom(const Remark& remark, std::string_view id, Trouble trouble) {
  // A reason may be a whole error message.
  const bool isWord = remark.reason.find(' ') == std::string::npos;
  const std::string what = !remark.condition.empty() ? remark.condition
                           : isWord                  ? "Event " + remark.reason
                                                     : "an Event";
  return {.id = std::string(id),
          .trouble = trouble,
          .time = remark.time,
          .count = remark.count,
          .source = fmt::format("{} of {} {}", what, remark.about.kind, remark.about.name),
          .quote = isWord ? remark.message : fmt::format("{}: {}", remark.message, remark.reason)};
}

std::vector<std::string> namespacesOf(const model::ObjectRef& subject, const Evidence& evidence) {
  std::vector<std::string> namespaces;
  for (const auto& [ns, held] : evidence.namespaces) {
    if (!dossierOf({subject.kind, ns, subject.name}, evidence).isEmpty()) namespaces.push_back(ns);
  }
  return namespaces;
}

model::ObjectRef subjectBehind(const model::ObjectRef& named, const Evidence& evidence) {
  if (named.kind != "Pod") return named;
  const Dossier dossier = dossierOf(named, evidence);
  std::string vmi = dossier.killRecord ? dossier.killRecord->vm : vmiInNameOf(named.name);
  if (!dossier.pods.empty()) vmi = dossier.pods.back()->vmi;
  return vmi.empty() ? named : model::ObjectRef{"VirtualMachineInstance", named.ns, vmi};
}

}  // namespace vmfit::diagnosis
