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

bool concerns(const Report& event, const WorkloadEvidence& known, const Names& knownPods) {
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
std::string identityOf(const Report& report) {
  return fmt::format("{}/{}/{}", report.about.kind, report.about.name, report.aboutUid);
}

void collectStatuses(WorkloadEvidence& known, const Evidence::InNamespace& evidence) {
  const api::ObjectRef& subject = known.subject;
  for (const ObjectStatus& status : evidence.statuses) {
    if (known.isPod() ? status.ref == subject : status.vmi == subject.name) {
      (status.ref.kind == kMigrationKind ? known.migrations : known.pods).push_back(&status);
    } else if (!known.isPod() && status.ref.name == subject.name) {
      if (status.ref.kind == "VirtualMachine") known.vm = &status;
      if (status.ref.kind == "VirtualMachineInstance") known.vmi = &status;
    }
  }
  for (std::vector<const ObjectStatus*>* statuses : {&known.pods, &known.migrations}) {
    std::ranges::sort(*statuses, {},
                      [](const ObjectStatus* status) { return std::tie(status->created, status->ref); });
    statuses->erase(std::ranges::unique(*statuses, {}, &ObjectStatus::ref).begin(), statuses->end());
    for (const ObjectStatus* status : *statuses) known.podsAndMigrations.emplace(status->ref, status);
  }

  std::vector<const ObjectStatus*> all{known.vm, known.vmi};
  all.insert(all.end(), known.pods.begin(), known.pods.end());
  all.insert(all.end(), known.migrations.begin(), known.migrations.end());
  std::erase(all, nullptr);
  for (const ObjectStatus* status : all) {
    for (const Report& report : status->reports) known.conditions.push_back(&report);
  }
}

void collectEvents(WorkloadEvidence& known, const Evidence::InNamespace& evidence) {
  Names knownPods;
  for (const ObjectStatus& status : evidence.statuses) {
    if (status.ref.kind == "Pod") knownPods.insert(status.ref.name);
  }
  std::vector<const Report*>& events = known.events;
  for (const Report& event : evidence.events) {
    if (concerns(event, known, knownPods)) events.push_back(&event);
  }
  // Of two copies of an Event, the later one stays.
  std::ranges::sort(events, std::greater(), [](const Report* event) {
    return std::tie(event->eventName, event->count, event->time, event->message);
  });
  const auto areCopies = [](const Report* a, const Report* b) {
    return !a->eventName.empty() && a->eventName == b->eventName;
  };
  events.erase(std::ranges::unique(events, areCopies).begin(), events.end());
  std::ranges::stable_sort(events, {}, &Report::time);
  for (const Report* event : events) {
    if (event->reason == "Started") known.firstStart.emplace(identityOf(*event), event);
    if (event->message.starts_with("Created virtual machine pod"))
      known.firstPod.emplace(identityOf(*event), event);
  }
}

/// Whether this very VMI had come that far before the report was made.
bool wasUnderWay(const WorkloadEvidence& known, const Report& report) {
  const ObjectStatus* vmi = known.vmi;
  if (vmi != nullptr && (report.aboutUid.empty() || report.aboutUid == vmi->instance->uid ||
                         report.about.kind != vmi->ref.kind)) {
    if (vmi->runningSince && report.time) return *vmi->runningSince < *report.time;
    if (vmi->phase == "Running" && !report.condition.empty()) return true;
  }
  const auto cameAfter = [&](const auto& firsts) {
    const auto first = firsts.find(identityOf(report));
    return first != firsts.end() && first->second->time < report.time;
  };
  // Only a migration asks for a second launcher.
  return cameAfter(known.firstStart) || (report.reason == "FailedCreate" && cameAfter(known.firstPod));
}

}  // namespace

bool WorkloadEvidence::mayBeKata() const {
  if (!isPod()) return false;
  if (pods.empty() || killRecord != nullptr) return true;
  const std::string& name = pods.back()->pod->spec.runtimeClass;
  return sizing::isKata(name, env->context->runtimeClass(name), env->kata);
}

bool WorkloadEvidence::isEmpty() const {
  return !vm && !vmi && pods.empty() && migrations.empty() && events.empty() && !killRecord && !resizeRecord;
}

bool WorkloadEvidence::isRunning() const {
  if (isPod()) return !pods.empty() && pods.back()->phase == "Running";
  if (vmi) return vmi->phase == "Running";
  return vm != nullptr && (vm->phase == "Running" || vm->phase == "Migrating" || vm->phase == "Paused");
}

bool WorkloadEvidence::isHotplugging() const {
  return vmi != nullptr && (vmi->instance->memoryChanging || vmi->instance->cpuChanging);
}

const ObjectStatus* WorkloadEvidence::podNamed(std::string_view name) const {
  const api::ObjectRef ref{"Pod", subject.ns, std::string(name)};
  const auto found = podsAndMigrations.find(ref);
  return found == podsAndMigrations.end() ? nullptr : found->second;
}

const rules::Finding* WorkloadEvidence::finding(std::string_view rule,
                                                std::initializer_list<rules::Phase> phases) const {
  for (const rules::Phase phase : phases) {
    for (const rules::Finding& each : findings) {
      if (each.rule == rule && each.phase == phase) return &each;
    }
  }
  return nullptr;
}

Problem WorkloadEvidence::stageOf(const Report& report) const {
  if (isPod()) return Problem::Start;
  const bool ofPod = report.about.kind == "Pod";
  const ObjectStatus* pod = ofPod ? podNamed(report.about.name) : nullptr;
  const bool migrating =
      report.about.kind == kMigrationKind || (pod ? pod->migrationTarget : wasUnderWay(*this, report));
  if (!migrating) return Problem::Start;
  // KubeVirt hotplugs by migrating.
  return isHotplugging() ? Problem::Resize : Problem::Migration;
}

WorkloadEvidence evidenceAbout(const api::ObjectRef& subject, const Evidence& all) {
  WorkloadEvidence known{.subject = subject};
  const auto found = all.namespaces.find(subject.ns);
  if (found == all.namespaces.end()) return known;
  const Evidence::InNamespace& evidence = found->second;
  collectStatuses(known, evidence);
  collectEvents(known, evidence);
  for (const api::KillRecord& record : evidence.kills) {
    const bool isIt = known.isPod() ? record.last.pod == subject.name : record.vm == subject.name;
    if (!isIt) continue;
    if (!known.killRecord || known.killRecord->last.time < record.last.time) known.killRecord = &record;
  }
  for (const api::Record& record : evidence.resizes) {
    if (known.isPod() || record.name != subject.name) continue;
    if (!known.vmi || known.vmi->instance->uid == record.instanceUid) known.resizeRecord = &record;
  }
  return known;
}

Cause causeFrom(const Report& report, std::string_view id, Problem problem) {
  // A reason may be a whole error message.
  const bool isWord = report.reason.find(' ') == std::string::npos;
  const std::string what = !report.condition.empty() ? report.condition
                           : isWord                  ? "Event " + report.reason
                                                     : "an Event";
  return {.id = std::string(id),
          .problem = problem,
          .time = report.time,
          .count = report.count,
          .source = fmt::format("{} of {} {}", what, report.about.kind, report.about.name),
          .quote = isWord ? report.message : fmt::format("{}: {}", report.message, report.reason)};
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
