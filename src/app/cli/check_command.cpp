#include <algorithm>
#include <memory>
#include <set>

#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "core/base/text.h"
#include "core/rules/check.h"
#include "core/rules/input_warnings.h"
#include "core/rules/rules.h"
#include "core/rules/running_rules.h"
#include "io/console/output.h"
#include "io/console/progress.h"
#include "io/input/loaded_input.h"
#include "io/input/not_found.h"
#include "io/parallel/in_order.h"
#include "query/check/html.h"
#include "query/check/output.h"

namespace vmfit::cli {
namespace {

using rules::Finding;
using rules::Rule;
using rules::Severity;

struct CheckFlags {
  input::InputRequest input;
  std::string output = "text";
  std::string failOn = "error";
  std::vector<std::string> ignored;
  bool allowEmpty = false;
};

Result<std::set<Rule>> ignoredRules(const std::vector<std::string>& lists) {
  std::set<Rule> rules;
  for (std::string_view rest : lists) {
    while (!rest.empty()) {
      const auto rule = rules::ruleWithId(trimmed(takeUntil(rest, ',')));
      if (!rule) return fail(rule.error());
      rules.insert(*rule);
    }
  }
  return rules;
}

Severity failingLevel(std::string_view name) {
  if (name == "note") return Severity::Note;
  return name == "warning" ? Severity::Warning : Severity::Error;
}

std::unique_ptr<check::CheckReport> reportFor(const CheckFlags& flags, const input::LoadedInput& loaded) {
  if (flags.output == "html") return check::checkPage(loaded.workloads, loaded.env, version());
  if (const auto format = dataFormatOf(flags.output)) return check::dataReport(*format);
  if (flags.output == "sarif") return check::sarifReport(version());
  if (flags.output == "junit") return check::junitReport(failingLevel(flags.failOn));
  return check::textReport(console::standardOutput());
}

rules::QuotaBook bookQuotas(input::LoadedInput& loaded) {
  const std::vector<rules::Claim> claims = rules::claimsOf(loaded.sizable, loaded.env);
  rules::QuotaBook book;
  std::size_t next = 0;
  parallel::forEachInOrder(
      claims.size(), [&](std::size_t i) { return rules::chargesOf(*claims[i].workload, loaded.env); },
      [&](const rules::Charges& charges) {
        const rules::Claim& claim = claims[next++];
        console::showProgress("Charging quotas", next, claims.size());
        const auto booked = checked([&] {
          book.charge(claim, charges);
          return true;
        });
        if (!booked) loaded.addProblem(*claim.workload, booked.error());
      });
  return book;
}

/// Passes findings on to the report, less those that are silenced, and counts them.
class Tally {
 public:
  Tally(check::CheckReport& report, std::set<Rule> ignored)
      : report_(&report), ignored_(std::move(ignored)) {}

  template <typename IsSilenced>
  void add(const api::Meta& object, std::vector<Finding> findings, const IsSilenced& isSilenced) {
    totals.silenced += static_cast<std::int64_t>(std::erase_if(findings, [&](const Finding& each) {
      return ignored_.contains(each.rule) || isSilenced(each.rule);
    }));
    // A note about a namespace would otherwise be repeated for each of its VMs.
    std::erase_if(findings, [&](const Finding& each) {
      return each.severity == Severity::Note && each.phase == rules::Phase::Hotplug &&
             each.rule != Rule::HotplugUnavailable &&
             !notesGiven_.insert(object.ref.ns + each.message).second;
    });
    for (const Finding& finding : findings) ++totals.of(finding.severity);
    console::print(report_->add(object, findings));
  }

  check::CheckTotals totals;

 private:
  check::CheckReport* report_;
  std::set<Rule> ignored_;
  std::set<std::string> notesGiven_;
};

/// Whether a quota's status may count one of these VMs already, which would then be charged twice.
bool mayBeChargedTwice(const std::set<const api::Workload*>& overQuota, const input::LoadedInput& loaded) {
  if (overQuota.empty()) return false;
  return std::ranges::any_of(rules::claimsOf(loaded.sizable, loaded.env), [&](const rules::Claim& claim) {
    return claim.stage == rules::Claim::Stage::Wanted && overQuota.contains(claim.workload) &&
           std::ranges::any_of(loaded.env.context->in(claim.workload->meta.ref.ns).quotas,
                               [](const api::Quota& quota) { return quota.used.has_value(); });
  });
}

void checkAll(input::LoadedInput& loaded, bool filesAlone, Tally& tally) {
  for (const auto& context : loaded.input.inventory.contextWarnings) {
    tally.add(context.meta, rules::checkInputWarnings(context.meta, context.warnings),
              [&](Rule rule) { return rules::silences(context.meta.annotations, rule); });
  }
  const bool anyVm =
      std::ranges::any_of(loaded.workloads, [](const auto* workload) { return workload->vm() != nullptr; });
  tally.totals.assumptions.add(anyVm ? loaded.env.assumptions : loaded.env.unseen);

  const rules::QuotaBook quotas = bookQuotas(loaded);
  std::set<const api::Workload*> overQuota;
  std::size_t next = 0;
  parallel::forEachInOrder(
      loaded.workloads.size(),
      [&](std::size_t i) { return rules::checkWorkload(*loaded.workloads[i], loaded.env, quotas); },
      [&](Result<rules::CheckedWorkload>&& verdict) {
        const api::Workload& workload = *loaded.workloads[next++];
        console::showProgress("Checking", next, loaded.workloads.size());
        if (!verdict) {
          loaded.addProblem(workload, verdict.error());
          return;
        }
        ++tally.totals.checked;
        tally.totals.assumptions.add(verdict->assumptions);
        if (verdict->vm &&
            std::ranges::count(verdict->findings, Rule::QuotaExceeded, &rules::Finding::rule) > 0)
          overQuota.insert(&workload);
        if (verdict->vm)
          std::ranges::move(rules::checkRunningPod(workload, *verdict->vm, loaded.env),
                            std::back_inserter(verdict->findings));
        tally.add(workload.meta, std::move(verdict->findings),
                  [&](Rule rule) { return rules::isSilenced(rule, workload, loaded.env); });
      });
  if (filesAlone && mayBeChargedTwice(overQuota, loaded)) {
    tally.totals.assumptions.add(std::vector<std::string>{
        "a VM without a status does not run yet, so it comes on top of the quota's status.used; --live, or "
        "giving its VMI, would tell"});
  }
}

Result<int> check(CheckFlags& flags) {
  auto ignored = ignoredRules(flags.ignored);
  if (!ignored) return fail(ignored.error());
  flags.input.allowEmptyFolders = flags.allowEmpty;
  const auto loaded = input::loadInput(flags.input);
  if (!loaded) return Failed;

  const auto report = reportFor(flags, *loaded);
  Tally tally(*report, std::move(*ignored));
  check::CheckTotals& totals = tally.totals;
  console::print(report->begin());
  checkAll(*loaded, !flags.input.files.empty() && !flags.input.live, tally);
  totals.skipped = loaded->skipped();
  totals.skippedKinds = loaded->describeSkipped();
  for (const input::Problem& problem : loaded->input.problems)
    totals.unreadable.push_back({problem.source, problem.message});
  const bool empty = totals.checked == 0 && totals.unreadable.empty() && !flags.allowEmpty;
  if (empty) input::printNothingFound(*loaded);
  totals.failed = empty || !totals.unreadable.empty();
  console::print(report->end(totals));

  if (totals.failed) return Failed;
  const bool found = std::ranges::any_of(
      std::array{Severity::Note, Severity::Warning, Severity::Error},
      [&](Severity level) { return level >= failingLevel(flags.failOn) && totals.of(level) > 0; });
  return found && flags.failOn != "never" ? Found : Fine;
}

}  // namespace

Command checkCommand() {
  const auto flags = std::make_shared<CheckFlags>();
  Command command{.name = "check",
                  .summary = "Will it start, migrate and hotplug here?",
                  .footer = R"(Examples:
  vmfit check -f vms/ -f namespace.yaml
  vmfit check -f vms/ --live --fail-on warning -o sarif
  vmfit check -A

The annotation vmfit.io/ignore: RULE,RULE silences rules for one object or one
namespace. Exit status: 0 fine, 1 findings, 2 bad usage or unreadable input.)",
                  .flags = inputFlags(flags->input),
                  .run = [flags] { return exitStatusOf(check(*flags)); }};
  command.flags.insert(command.flags.end(),
                       {{"-o,--output",
                         &flags->output,
                         "text, json, yaml, html, sarif or junit",
                         "FORMAT",
                         {"text", "table", "wide", "json", "yaml", "html", "sarif", "junit"}},
                        {"--fail-on",
                         &flags->failOn,
                         "error (the default), warning, note or never",
                         "LEVEL",
                         {"error", "warning", "note", "never"}},
                        {"--ignore", &flags->ignored, "Silence these rules", "RULE,RULE"},
                        {"--allow-empty", &flags->allowEmpty, "Succeed when there is nothing to check"}});
  return command;
}

}  // namespace vmfit::cli
