#include "query/why/diagnosis.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/rules/check.h"
#include "core/sizing/workload.h"
#include "query/why/causes.h"

namespace vmfit::why {
namespace {

constexpr std::size_t kMostOtherWarnings = 3;
/// Between a kill and the last of the vaguer reports of it.
constexpr std::chrono::minutes kLongestReportDelay{3};

const api::Workload* workloadOf(const WorkloadEvidence& known, const std::deque<api::Workload>& workloads) {
  const api::ObjectRef& subject = known.subject;
  // The VM comes first, because that is where a fix goes.
  for (const char* kind : {"VirtualMachine", "VirtualMachineInstance", "Pod"}) {
    if ((std::string_view(kind) == "Pod") != known.isPod()) continue;
    for (const api::Workload& workload : workloads) {
      if (workload.meta.ref == api::ObjectRef{kind, subject.ns, subject.name}) return &workload;
    }
  }
  return nullptr;
}

/// Beside all that runs on the nodes. Quotas go by their status, which is what the workload met.
Result<rules::CheckedWorkload> checkAmong(const std::deque<api::Workload>& workloads,
                                          const api::Workload& workload, const sizing::Environment& env) {
  std::vector<const api::Workload*> all;
  for (const api::Workload& each : workloads) {
    if (sizing::isSizable(each, env)) all.push_back(&each);
  }
  const std::vector<cluster::Replicas> replicas = cluster::replicasOf(std::array{&workload}, env);
  cluster::ClusterState cluster(env);
  return checked([&] {
           cluster.book(replicas);
           cluster.schedule(all, replicas);
         })
      .and_then([&] { return rules::checkWorkload(workload, env, cluster); });
}

Result<void> checkSpec(WorkloadEvidence& known, const std::deque<api::Workload>& workloads,
                       Diagnosis& diagnosis) {
  const sizing::Environment& env = *known.env;
  diagnosis.assumptions = env.unseen;
  if (known.workload == nullptr || !sizing::isSizable(*known.workload, env)) return {};
  Result<rules::CheckedWorkload> verdict = checkAmong(workloads, *known.workload, env);
  if (!verdict) return fail(verdict.error());
  // Waste, and a mistaken unit or field that lets the VM start, are for `check` to tell.
  std::ranges::copy_if(verdict->findings, std::back_inserter(known.findings), [](const rules::Finding& each) {
    return each.effect != rules::Effect::None && each.effect != rules::Effect::WastesMemory &&
           each.effect != rules::Effect::SlowsGuest;
  });
  diagnosis.checked = true;
  if (const api::Vm* vm = known.workload->vm()) {
    diagnosis.assumptions = env.assumptions;
    Result<sizing::VmSizing> sized = sizing::sizeVm(*vm, known.subject.ns, env);
    if (sized && !sized->refused()) known.sized = std::move(*sized);
  }
  std::ranges::move(verdict->assumptions, std::back_inserter(diagnosis.assumptions));
  return {};
}

bool isOver(const Cause& cause, const WorkloadEvidence& known) {
  const auto succeededSince = [&](const ObjectStatus* migration) {
    return migration->phase == "Succeeded" && migration == known.migrations.back() &&
           (cause.time <= migration->created || cause.id != "migration-failed");
  };
  switch (cause.problem) {
    case Problem::Start: return known.isRunning();
    case Problem::Migration: return std::ranges::any_of(known.migrations, succeededSince);
    default: return false;
  }
}

/// One cause is told by several Events and conditions. The one that says most stays, and of those the latest.
void merge(std::vector<Cause>& causes, Cause cause, bool counts) {
  const auto same = std::ranges::find_if(causes, [&](const Cause& known) {
    return known.id == cause.id && known.problem == cause.problem && !known.kill;
  });
  if (same == causes.end()) {
    causes.push_back(std::move(cause));
    return;
  }
  const std::int64_t count = same->count + (counts ? cause.count : 0);
  if (counts || same->quote.empty()) *same = std::move(cause);
  same->count = count;
}

/// Of those with the same message, only the last counts.
std::vector<Report> latestOf(const std::vector<const Report*>& warnings) {
  std::unordered_set<std::string_view> messages;
  std::vector<Report> latest;
  for (std::size_t i = warnings.size(); i-- > 0;) {
    const Report& warning = *warnings[i];
    const bool tooOld = latest.size() == kMostOtherWarnings && warning.time < latest.back().time;
    if (!messages.insert(warning.message).second || tooOld) continue;
    latest.insert(std::ranges::lower_bound(latest, warning.time, std::greater(), &Report::time), warning);
    if (latest.size() > kMostOtherWarnings) latest.pop_back();
  }
  return latest;
}

void addReportedCauses(const WorkloadEvidence& known, Diagnosis& diagnosis) {
  std::vector<const Report*> otherWarnings;
  for (const auto* reports : {&known.events, &known.conditions}) {
    for (const Report* report : *reports) {
      std::vector<Cause> found = explainRefusal(*report, known);
      if (std::optional<Cause> failure = found.empty() ? explainFailure(*report, known) : std::nullopt) {
        found.push_back(std::move(*failure));
      }
      if (found.empty() && report->warning && !report->message.empty()) otherWarnings.push_back(report);
      for (Cause& cause : found) merge(diagnosis.causes, std::move(cause), report->condition.empty());
    }
  }
  diagnosis.otherWarnings = latestOf(otherWarnings);
}

/// Whether `cause` is only what `other` looked like from outside.
bool isSymptom(const Cause& cause, const Cause& other) {
  if (cause.id == "restart-required") return other.id == "not-resized-in-place";
  const bool vague = cause.id == "crashed" || cause.id == "sandbox-lost" || cause.id == "migration-failed";
  const bool telling = (other.kill && other.problem == Problem::OomKill) || other.id == "evicted" ||
                       other.id == "preempted" || other.id == "memlock-too-low" ||
                       (other.id == "unschedulable" && other.problem == cause.problem);
  if (!vague || !telling) return false;
  return !cause.time || !other.time || std::chrono::abs(*cause.time - *other.time) <= kLongestReportDelay;
}

Problem problemOf(const rules::Finding& finding) {
  using rules::Phase;
  if (finding.effect == rules::Effect::RisksOomKill || finding.effect == rules::Effect::RisksEviction)
    return Problem::OomKill;
  if (finding.phase == Phase::Start) return Problem::Start;
  if (finding.phase == Phase::Migration) return Problem::Migration;
  return finding.phase == Phase::Import ? Problem::Import : Problem::Hotplug;
}

/// What `check` finds and nothing has shown yet.
void addRisks(const WorkloadEvidence& known, Diagnosis& diagnosis) {
  for (const rules::Finding& finding : known.findings) {
    const bool told = std::ranges::any_of(diagnosis.causes, [&](const Cause& cause) {
      return cause.fix == finding.fix.text() ||
             (cause.id == finding.rule && cause.problem == problemOf(finding)) ||
             (cause.filledBy == "guest" && problemOf(finding) == Problem::OomKill);
    });
    if (told || finding.severity == rules::Severity::Note) continue;
    if (rules::isSilenced(finding.rule, *known.workload, *known.env)) continue;
    Cause cause{.id = std::string(finding.rule),
                .problem = problemOf(finding),
                .message = finding.message,
                .shortages = finding.shortages,
                .fix = finding.fix.text(),
                .source = "its spec; no Event says so"};
    // Events last an hour, and the reason why a VM is down may be older.
    const bool keepsItDown =
        finding.severity == rules::Severity::Error && cause.problem == Problem::Start && !known.isRunning();
    (keepsItDown ? diagnosis.causes : diagnosis.risks).push_back(std::move(cause));
  }
}

void findCauses(const WorkloadEvidence& known, Diagnosis& diagnosis) {
  std::vector<Cause>& causes = diagnosis.causes;
  causes = explainKills(known);
  addReportedCauses(known, diagnosis);
  for (const ObjectStatus* pod : known.pods) {
    if (std::optional<Cause> cause = explainTermination(*pod, known)) merge(causes, std::move(*cause), false);
  }
  for (Cause& cause : causes) cause.over = isOver(cause, known);
  if (std::optional<Cause> cause = explainResize(known)) causes.push_back(std::move(*cause));

  const std::vector<Cause> all = causes;
  std::erase_if(causes, [&](const Cause& cause) {
    return std::ranges::any_of(all, [&](const Cause& other) { return isSymptom(cause, other); });
  });
  const auto demoteToRisk = [&](std::string_view id) {
    const auto found = std::ranges::find(causes, id, &Cause::id);
    if (found == causes.end()) return;
    diagnosis.risks.push_back(std::move(*found));
    causes.erase(found);
  };
  // Many VMs can never migrate, and are none the worse until someone tries.
  if (known.migrations.empty()) demoteToRisk("not-migratable");
  // If the leak has killed it, that is a cause of its own.
  demoteToRisk("leak");
  std::ranges::stable_sort(causes, std::greater(),
                           [](const Cause& cause) { return std::pair(!cause.over, cause.time); });
  addRisks(known, diagnosis);
}

std::string stateOf(const WorkloadEvidence& known) {
  for (const ObjectStatus* status :
       {known.vm, known.vmi, known.isPod() && !known.pods.empty() ? known.pods.back() : nullptr}) {
    if (status != nullptr && !status->phase.empty()) return status->phase;
  }
  return {};
}

}  // namespace

std::string_view nameOf(Problem problem) {
  constexpr std::array kNames{"death", "helper-death", "start", "migration", "resize", "hotplug", "import"};
  return kNames.at(static_cast<std::size_t>(problem));
}

std::string_view nameOf(Helps helps) {
  constexpr std::array kNames{"yes", "no", "delays", "unknown"};
  return kNames.at(static_cast<std::size_t>(helps));
}

Result<Diagnosis> diagnose(const api::ObjectRef& subject, const Evidence& evidence,
                           const std::deque<api::Workload>& workloads, const sizing::Environment& env) {
  WorkloadEvidence known = evidenceAbout(subject, evidence);
  known.env = &env;
  known.workload = workloadOf(known, workloads);
  Diagnosis diagnosis{.subject = subject,
                      .state = stateOf(known),
                      .lookedAt = {{"VirtualMachine", known.vm != nullptr},
                                   {"VirtualMachineInstance", known.vmi != nullptr},
                                   {"Pod", known.pods.size()},
                                   {"VirtualMachineInstanceMigration", known.migrations.size()},
                                   {"Event", known.events.size()},
                                   {"KillRecord", known.killRecord != nullptr},
                                   {"InstanceRecord", known.resizeRecord != nullptr}}};
  if (known.isPod()) {
    std::erase_if(diagnosis.lookedAt, [](const auto& each) {
      return each.first.starts_with("VirtualMachine") || each.first == "InstanceRecord";
    });
  }
  if (Result<void> done = checkSpec(known, workloads, diagnosis); !done) return fail(done.error());
  return checked([&] {
    findCauses(known, diagnosis);
    return std::move(diagnosis);
  });
}

}  // namespace vmfit::why
