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

using checks::Finding;
using checks::Rule;
using checks::Severity;

struct CheckFlags {
  SceneFlags scene;
  std::string output = "text";
  std::string failOn = "error";
  std::vector<std::string> ignored;
  bool allowEmpty = false;
};

Result<std::set<Rule>> ignoredRules(const std::vector<std::string>& lists) {
  std::set<Rule> rules;
  for (std::string_view rest : lists) {
    while (!rest.empty()) {
      const auto rule = checks::ruleWithId(trimmed(takeUntil(rest, ',')));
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

std::unique_ptr<report::CheckReport> reportFor(const CheckFlags& flags, const Scene& scene) {
  if (flags.output == "html") return report::html::checkPage(scene.workloads, scene.env, version());
  if (const auto format = dataFormatOf(flags.output)) return report::dataReport(*format);
  if (flags.output == "sarif") return report::sarifReport(version());
  if (flags.output == "junit") return report::junitReport(failingLevel(flags.failOn));
  return report::textReport(standardOutput());
}

checks::QuotaBook bookQuotas(Scene& scene) {
  const std::vector<checks::Claim> claims = checks::claimsOf(scene.sizable, scene.env);
  checks::QuotaBook book;
  std::size_t next = 0;
  forEachInOrder(
      claims.size(), [&](std::size_t i) { return checks::chargesOf(*claims[i].workload, scene.env); },
      [&](const checks::Charges& charges) {
        const checks::Claim& claim = claims[next++];
        showProgress("Charging quotas", next, claims.size());
        const auto booked = checked([&] {
          book.charge(claim, charges);
          return true;
        });
        if (!booked) scene.addProblem(*claim.workload, booked.error());
      });
  return book;
}

/// Passes findings on to the report, less those that are silenced, and counts them.
class Tally {
 public:
  Tally(report::CheckReport& report, std::set<Rule> ignored)
      : report_(&report), ignored_(std::move(ignored)) {}

  template <typename IsSilenced>
  void add(const model::Meta& object, std::vector<Finding> findings, const IsSilenced& isSilenced) {
    totals.silenced += static_cast<std::int64_t>(std::erase_if(findings, [&](const Finding& each) {
      return ignored_.contains(each.rule) || isSilenced(each.rule);
    }));
    // A note about a namespace would otherwise be repeated for each of its VMs.
    std::erase_if(findings, [&](const Finding& each) {
      return each.severity == Severity::Note && each.phase == checks::Phase::Hotplug &&
             each.rule != Rule::HotplugUnavailable &&
             !notesGiven_.insert(object.ref.ns + each.message).second;
    });
    for (const Finding& finding : findings) ++totals.of(finding.severity);
    print(report_->add(object, findings));
  }

  report::CheckTotals totals;

 private:
  report::CheckReport* report_;
  std::set<Rule> ignored_;
  std::set<std::string> notesGiven_;
};

/// Whether a quota's status may count one of these VMs already, which would then be charged twice.
bool mayBeChargedTwice(const std::set<const model::Workload*>& overQuota, const Scene& scene) {
  if (overQuota.empty()) return false;
  return std::ranges::any_of(checks::claimsOf(scene.sizable, scene.env), [&](const checks::Claim& claim) {
    return claim.stage == checks::Claim::Stage::Wanted && overQuota.contains(claim.workload) &&
           std::ranges::any_of(scene.env.context->in(claim.workload->meta.ref.ns).quotas,
                               [](const model::Quota& quota) { return quota.used.has_value(); });
  });
}

void checkAll(Scene& scene, bool filesAlone, Tally& tally) {
  for (const auto& context : scene.input.inventory.contextSlips) {
    tally.add(context.meta, checks::checkSlips(context.meta, context.slips),
              [&](Rule rule) { return checks::silences(context.meta.annotations, rule); });
  }
  const bool anyVm =
      std::ranges::any_of(scene.workloads, [](const auto* workload) { return workload->vm() != nullptr; });
  tally.totals.assumptions.add(anyVm ? scene.env.assumptions : scene.env.unseen);

  const checks::QuotaBook quotas = bookQuotas(scene);
  std::set<const model::Workload*> overQuota;
  std::size_t next = 0;
  forEachInOrder(
      scene.workloads.size(),
      [&](std::size_t i) { return checks::checkWorkload(*scene.workloads[i], scene.env, quotas); },
      [&](Result<checks::Verdict>&& verdict) {
        const model::Workload& workload = *scene.workloads[next++];
        showProgress("Checking", next, scene.workloads.size());
        if (!verdict) {
          scene.addProblem(workload, verdict.error());
          return;
        }
        ++tally.totals.checked;
        tally.totals.assumptions.add(verdict->assumptions);
        if (verdict->vm &&
            std::ranges::count(verdict->findings, Rule::QuotaExceeded, &checks::Finding::rule) > 0)
          overQuota.insert(&workload);
        if (verdict->vm)
          std::ranges::move(checks::checkRunningPod(workload, *verdict->vm, scene.env),
                            std::back_inserter(verdict->findings));
        tally.add(workload.meta, std::move(verdict->findings),
                  [&](Rule rule) { return checks::isSilenced(rule, workload, scene.env); });
      });
  if (filesAlone && mayBeChargedTwice(overQuota, scene)) {
    tally.totals.assumptions.add(std::vector<std::string>{
        "a VM without a status does not run yet, so it comes on top of the quota's status.used; --live, or "
        "giving its VMI, would tell"});
  }
}

Result<int> check(CheckFlags& flags) {
  auto ignored = ignoredRules(flags.ignored);
  if (!ignored) return fail(ignored.error());
  flags.scene.allowEmptyFolders = flags.allowEmpty;
  const auto scene = loadScene(flags.scene);
  if (!scene) return Failed;

  const auto report = reportFor(flags, *scene);
  Tally tally(*report, std::move(*ignored));
  report::CheckTotals& totals = tally.totals;
  print(report->begin());
  checkAll(*scene, !flags.scene.files.empty() && !flags.scene.live, tally);
  totals.skipped = scene->skipped();
  totals.skippedKinds = scene->describeSkipped();
  for (const Problem& problem : scene->input.problems)
    totals.unreadable.push_back({problem.source, problem.message});
  const bool empty = totals.checked == 0 && totals.unreadable.empty() && !flags.allowEmpty;
  if (empty) printNothingFound(*scene);
  totals.failed = empty || !totals.unreadable.empty();
  print(report->end(totals));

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
                  .flags = inputFlags(flags->scene),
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
