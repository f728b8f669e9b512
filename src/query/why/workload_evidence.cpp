#include "query/why/workload_evidence.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "core/sizing/kata/profile.h"

namespace vmfit::why {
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

bool concerns(const Remark& event, const WorkloadEvidence& known, const Names& knownPods) {
  const api::ObjectRef& about = event.about;
  const api::ObjectRef& subject = known.subject;
  if (known.isPod()) return about == subject;
  if (about.kind == "VirtualMachine" || about.kind == "VirtualMachineInstance")
    return about.name == subject.name;
  return known.podsAndMigrations.contains(about) ||
         (about.kind == "Pod" && isNamedLikeLauncher(about.name, subject.name) &&
          !knownPods.contains(about.name));
}

/// Tells an object from an earlier one of its name.
std::string identityOf(const Remark& remark) {
  return fmt::format("{}/{}/{}", remark.about.kind, remark.about.name, remark.aboutUid);
}

void collectTraces(WorkloadEvidence& known, const Evidence::InNamespace& evidence) {
  const api::ObjectRef& subject = known.subject;
  for (const Trace& trace : evidence.traces) {
    if (known.isPod() ? trace.ref == subject : trace.vmi == subject.name) {
      (trace.ref.kind == kMigrationKind ? known.migrations : known.pods).push_back(&trace);
    } else if (!known.isPod() && trace.ref.name == subject.name) {
      if (trace.ref.kind == "VirtualMachine") known.machine = &trace;
      if (trace.ref.kind == "VirtualMachineInstance") known.instance = &trace;
    }
  }
  for (std::vector<const Trace*>* traces : {&known.pods, &known.migrations}) {
    std::ranges::sort(*traces, {}, [](const Trace* trace) { return std::tie(trace->created, trace->ref); });
    traces->erase(std::ranges::unique(*traces, {}, &Trace::ref).begin(), traces->end());
    for (const Trace* trace : *traces) known.podsAndMigrations.emplace(trace->ref, trace);
  }

  std::vector<const Trace*> all{known.machine, known.instance};
  all.insert(all.end(), known.pods.begin(), known.pods.end());
  all.insert(all.end(), known.migrations.begin(), known.migrations.end());
  std::erase(all, nullptr);
  for (const Trace* trace : all) {
    for (const Remark& remark : trace->remarks) known.conditions.push_back(&remark);
  }
}

void collectEvents(WorkloadEvidence& known, const Evidence::InNamespace& evidence) {
  Names knownPods;
  for (const Trace& trace : evidence.traces) {
    if (trace.ref.kind == "Pod") knownPods.insert(trace.ref.name);
  }
  std::vector<const Remark*>& events = known.events;
  for (const Remark& event : evidence.events) {
    if (concerns(event, known, knownPods)) events.push_back(&event);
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
    if (event->reason == "Started") known.firstStart.emplace(identityOf(*event), event);
    if (event->message.starts_with("Created virtual machine pod"))
      known.firstPod.emplace(identityOf(*event), event);
  }
}

/// Whether this very VMI had come that far before the remark was made.
bool wasUnderWay(const WorkloadEvidence& known, const Remark& remark) {
  const Trace* vmi = known.instance;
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
  return cameAfter(known.firstStart) || (remark.reason == "FailedCreate" && cameAfter(known.firstPod));
}

}  // namespace

bool WorkloadEvidence::mayBeKata() const {
  if (!isPod()) return false;
  if (pods.empty() || killRecord != nullptr) return true;
  const std::string& name = pods.back()->spec.runtimeClass;
  return sizing::isKata(name, env->context->runtimeClass(name), env->kata);
}

bool WorkloadEvidence::isEmpty() const {
  return !machine && !instance && pods.empty() && migrations.empty() && events.empty() && !killRecord &&
         !resizeRecord;
}

bool WorkloadEvidence::isRunning() const {
  if (isPod()) return !pods.empty() && pods.back()->phase == "Running";
  if (instance) return instance->phase == "Running";
  return machine != nullptr &&
         (machine->phase == "Running" || machine->phase == "Migrating" || machine->phase == "Paused");
}

const Trace* WorkloadEvidence::podNamed(std::string_view name) const {
  const api::ObjectRef ref{"Pod", subject.ns, std::string(name)};
  const auto found = podsAndMigrations.find(ref);
  return found == podsAndMigrations.end() ? nullptr : found->second;
}

const rules::Finding* WorkloadEvidence::finding(rules::Rule rule,
                                                std::initializer_list<rules::Phase> phases) const {
  for (const rules::Phase phase : phases) {
    for (const rules::Finding& each : findings) {
      if (each.rule == rule && each.phase == phase) return &each;
    }
  }
  return nullptr;
}

Trouble WorkloadEvidence::stageOf(const Remark& remark) const {
  if (isPod()) return Trouble::Start;
  const bool ofPod = remark.about.kind == "Pod";
  const Trace* pod = ofPod ? podNamed(remark.about.name) : nullptr;
  const bool migrating =
      remark.about.kind == kMigrationKind || (pod ? pod->migrationTarget : wasUnderWay(*this, remark));
  if (!migrating) return Trouble::Start;
  // KubeVirt hotplugs by migrating.
  return instance != nullptr && instance->resizing ? Trouble::Resize : Trouble::Migration;
}

WorkloadEvidence evidenceAbout(const api::ObjectRef& subject, const Evidence& all) {
  WorkloadEvidence known{.subject = subject};
  const auto found = all.namespaces.find(subject.ns);
  if (found == all.namespaces.end()) return known;
  const Evidence::InNamespace& evidence = found->second;
  collectTraces(known, evidence);
  collectEvents(known, evidence);
  for (const api::KillRecord& record : evidence.kills) {
    const bool isIt = known.isPod() ? record.last.pod == subject.name : record.vm == subject.name;
    if (!isIt) continue;
    if (!known.killRecord || known.killRecord->last.time < record.last.time) known.killRecord = &record;
  }
  for (const api::Record& record : evidence.resizes) {
    if (known.isPod() || record.name != subject.name) continue;
    if (!known.instance || known.instance->uid == record.instanceUid) known.resizeRecord = &record;
  }
  return known;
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

std::vector<std::string> namespacesOf(const api::ObjectRef& subject, const Evidence& evidence) {
  std::vector<std::string> namespaces;
  for (const auto& [ns, held] : evidence.namespaces) {
    if (!evidenceAbout({subject.kind, ns, subject.name}, evidence).isEmpty()) namespaces.push_back(ns);
  }
  return namespaces;
}

api::ObjectRef subjectBehind(const api::ObjectRef& named, const Evidence& evidence) {
  if (named.kind != "Pod") return named;
  const WorkloadEvidence known = evidenceAbout(named, evidence);
  std::string vmi = known.killRecord ? known.killRecord->vm : vmiInNameOf(named.name);
  if (!known.pods.empty()) vmi = known.pods.back()->vmi;
  return vmi.empty() ? named : api::ObjectRef{"VirtualMachineInstance", named.ns, vmi};
}

}  // namespace vmfit::why
