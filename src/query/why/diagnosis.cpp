#include "query/why/diagnosis.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/rules/check.h"
#include "core/rules/effect.h"
#include "core/rules/rules.h"
#include "core/sizing/workload.h"
#include "query/why/causes.h"

namespace vmfit::diagnosis {
namespace {

constexpr std::size_t kMostOtherWarnings = 3;
/// Between a kill and the last of the vaguer reports of it.
constexpr std::chrono::minutes kAftermath{3};

const model::Workload* workloadOf(const Dossier& dossier, const std::deque<model::Workload>& workloads) {
  const model::ObjectRef& subject = dossier.subject;
  // The VM comes first, because that is where a fix goes.
  for (const char* kind : {"VirtualMachine", "VirtualMachineInstance", "Pod"}) {
    if ((std::string_view(kind) == "Pod") != dossier.isPod()) continue;
    for (const model::Workload& workload : workloads) {
      if (workload.meta.ref == model::ObjectRef{kind, subject.ns, subject.name}) return &workload;
    }
  }
  return nullptr;
}

Result<void> checkSpec(Dossier& dossier, Diagnosis& diagnosis) {
  const sizing::Environment& env = *dossier.env;
  diagnosis.assumptions = env.unseen;
  if (dossier.workload == nullptr || !sizing::isSizable(*dossier.workload, env)) return {};
  Result<checks::Verdict> verdict = checks::checkAlone(*dossier.workload, env);
  if (!verdict) return fail(verdict.error());
  // A mistaken unit or field that lets the VM start is for `check` to tell.
  std::ranges::copy_if(
      verdict->findings, std::back_inserter(dossier.findings), [&](const checks::Finding& each) {
        return (each.rule != checks::Rule::UnitTypo && each.rule != checks::Rule::UnknownField) ||
               checks::blocksStart(each, *verdict);
      });
  diagnosis.checked = true;
  if (const model::Vm* vm = dossier.workload->vm()) {
    diagnosis.assumptions = env.assumptions;
    Result<sizing::VmSizing> sized = sizing::sizeVm(*vm, dossier.subject.ns, env);
    if (sized && !sized->refused()) dossier.sized = std::move(*sized);
  }
  std::ranges::move(verdict->assumptions, std::back_inserter(diagnosis.assumptions));
  return {};
}

bool isOver(const Cause& cause, const Dossier& dossier) {
  const auto succeededSince = [&](const Trace* migration) {
    return migration->phase == "Succeeded" && migration == dossier.migrations.back() &&
           (cause.time <= migration->created || cause.id != "migration-failed");
  };
  switch (cause.trouble) {
    case Trouble::Start: return dossier.isRunning();
    case Trouble::Migration: return std::ranges::any_of(dossier.migrations, succeededSince);
    default: return false;
  }
}

/// One cause is told by several Events and conditions. The one that says most stays, and of those the latest.
void merge(std::vector<Cause>& causes, Cause cause, bool counts) {
  const auto same = std::ranges::find_if(causes, [&](const Cause& known) {
    return known.id == cause.id && known.trouble == cause.trouble && !known.kill;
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
std::vector<Remark> latestOf(const std::vector<const Remark*>& warnings) {
  std::unordered_set<std::string_view> messages;
  std::vector<Remark> latest;
  for (std::size_t i = warnings.size(); i-- > 0;) {
    const Remark& warning = *warnings[i];
    const bool tooOld = latest.size() == kMostOtherWarnings && warning.time < latest.back().time;
    if (!messages.insert(warning.message).second || tooOld) continue;
    latest.insert(std::ranges::lower_bound(latest, warning.time, std::greater(), &Remark::time), warning);
    if (latest.size() > kMostOtherWarnings) latest.pop_back();
  }
  return latest;
}

void readRemarks(const Dossier& dossier, Diagnosis& diagnosis) {
  std::vector<const Remark*> otherWarnings;
  for (const auto* remarks : {&dossier.events, &dossier.conditions}) {
    for (const Remark* remark : *remarks) {
      std::vector<Cause> found = explainRefusal(*remark, dossier);
      if (std::optional<Cause> failure = found.empty() ? explainFailure(*remark, dossier) : std::nullopt) {
        found.push_back(std::move(*failure));
      }
      if (found.empty() && remark->warning && !remark->message.empty()) otherWarnings.push_back(remark);
      for (Cause& cause : found) merge(diagnosis.causes, std::move(cause), remark->condition.empty());
    }
  }
  diagnosis.otherWarnings = latestOf(otherWarnings);
}

/// Whether `cause` is only what `other` looked like from outside.
bool isSymptom(const Cause& cause, const Cause& other) {
  if (cause.id == "restart-required") return other.id == "not-resized-in-place";
  const bool vague = cause.id == "crashed" || cause.id == "sandbox-lost" || cause.id == "migration-failed";
  const bool telling = (other.kill && other.trouble == Trouble::Death) || other.id == "evicted" ||
                       other.id == "memlock-too-low" ||
                       (other.id == "unschedulable" && other.trouble == cause.trouble);
  if (!vague || !telling) return false;
  return !cause.time || !other.time || std::chrono::abs(*cause.time - *other.time) <= kAftermath;
}

Trouble troubleOf(const checks::Finding& finding) {
  using checks::Phase;
  if (checks::risksOomKill(finding)) return Trouble::Death;
  if (finding.phase == Phase::Start) return Trouble::Start;
  if (finding.phase == Phase::Migration) return Trouble::Migration;
  return finding.phase == Phase::Import ? Trouble::Import : Trouble::Hotplug;
}

/// Waste is for `check` to tell.
bool isDanger(const checks::Finding& finding) {
  return finding.rule != checks::Rule::LockPadding && finding.severity != checks::Severity::Note;
}

/// What `check` finds and nothing has shown yet.
void addRisks(const Dossier& dossier, Diagnosis& diagnosis) {
  for (const checks::Finding& finding : dossier.findings) {
    const bool told = std::ranges::any_of(diagnosis.causes, [&](const Cause& cause) {
      return cause.fix == finding.fix ||
             (cause.id == idOf(finding.rule) && cause.trouble == troubleOf(finding)) ||
             (cause.filledBy == "guest" && troubleOf(finding) == Trouble::Death);
    });
    if (told || !isDanger(finding)) continue;
    if (checks::isSilenced(finding.rule, *dossier.workload, *dossier.env)) continue;
    Cause cause{.id = std::string(idOf(finding.rule)),
                .trouble = troubleOf(finding),
                .message = finding.message,
                .fix = finding.fix,
                .source = "its spec; no Event says so"};
    // Events last an hour, and the reason why a VM is down may be older.
    const bool keepsItDown = finding.severity == checks::Severity::Error && cause.trouble == Trouble::Start &&
                             !dossier.isRunning();
    (keepsItDown ? diagnosis.causes : diagnosis.risks).push_back(std::move(cause));
  }
}

void findCauses(const Dossier& dossier, Diagnosis& diagnosis) {
  std::vector<Cause>& causes = diagnosis.causes;
  causes = explainKills(dossier);
  readRemarks(dossier, diagnosis);
  for (const Trace* pod : dossier.pods) {
    if (std::optional<Cause> cause = explainEnding(*pod, dossier)) merge(causes, std::move(*cause), false);
  }
  for (Cause& cause : causes) cause.over = isOver(cause, dossier);
  if (std::optional<Cause> cause = explainResize(dossier)) causes.push_back(std::move(*cause));

  const std::vector<Cause> all = causes;
  std::erase_if(causes, [&](const Cause& cause) {
    return std::ranges::any_of(all, [&](const Cause& other) { return isSymptom(cause, other); });
  });
  const auto onlyARisk = [&](std::string_view id) {
    const auto found = std::ranges::find(causes, id, &Cause::id);
    if (found == causes.end()) return;
    diagnosis.risks.push_back(std::move(*found));
    causes.erase(found);
  };
  // Many VMs can never migrate, and are none the worse until someone tries.
  if (dossier.migrations.empty()) onlyARisk("not-migratable");
  // If the leak has killed it, that is a cause of its own.
  onlyARisk("leak");
  std::ranges::stable_sort(causes, std::greater(),
                           [](const Cause& cause) { return std::pair(!cause.over, cause.time); });
  addRisks(dossier, diagnosis);
}

std::string stateOf(const Dossier& dossier) {
  for (const Trace* trace : {dossier.machine, dossier.instance,
                             dossier.isPod() && !dossier.pods.empty() ? dossier.pods.back() : nullptr}) {
    if (trace != nullptr && !trace->phase.empty()) return trace->phase;
  }
  return {};
}

}  // namespace

std::string_view nameOf(Trouble trouble) {
  constexpr std::array kNames{"death", "helper-death", "start", "migration", "resize", "hotplug", "import"};
  return kNames.at(static_cast<std::size_t>(trouble));
}

std::string_view nameOf(Help help) {
  constexpr std::array kNames{"yes", "no", "delays", "unknown"};
  return kNames.at(static_cast<std::size_t>(help));
}

Result<Diagnosis> diagnose(const model::ObjectRef& subject, const Evidence& evidence,
                           const std::deque<model::Workload>& workloads, const sizing::Environment& env) {
  Dossier dossier = dossierOf(subject, evidence);
  dossier.env = &env;
  dossier.workload = workloadOf(dossier, workloads);
  Diagnosis diagnosis{.subject = subject,
                      .state = stateOf(dossier),
                      .lookedAt = {{"VirtualMachine", dossier.machine != nullptr},
                                   {"VirtualMachineInstance", dossier.instance != nullptr},
                                   {"Pod", dossier.pods.size()},
                                   {"VirtualMachineInstanceMigration", dossier.migrations.size()},
                                   {"Event", dossier.events.size()},
                                   {"KillRecord", dossier.killRecord != nullptr},
                                   {"InstanceRecord", dossier.resizeRecord != nullptr}}};
  if (dossier.isPod()) {
    std::erase_if(diagnosis.lookedAt, [](const auto& each) {
      return each.first.starts_with("VirtualMachine") || each.first == "InstanceRecord";
    });
  }
  if (Result<void> done = checkSpec(dossier, diagnosis); !done) return fail(done.error());
  return checked([&] {
    findCauses(dossier, diagnosis);
    return std::move(diagnosis);
  });
}

}  // namespace vmfit::diagnosis
