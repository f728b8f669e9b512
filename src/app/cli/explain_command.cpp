#include <memory>
#include <set>

#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "core/base/text.h"
#include "core/rules/input_warnings.h"
#include "core/rules/rules.h"
#include "io/console/output.h"
#include "io/console/progress.h"
#include "io/input/loaded_input.h"
#include "io/input/not_found.h"
#include "io/parallel/in_order.h"
#include "query/explain/html.h"
#include "query/explain/json.h"
#include "query/explain/summary.h"
#include "query/explain/text.h"
#include "query/render/list_writer.h"

namespace vmfit::cli {
namespace {

using report::Explanation;

struct ExplainFlags {
  SceneFlags scene;
  std::string output = "table";
  bool detail = false;
};

/// A misspelt field changes the numbers, so `explain` must not pass over it in silence.
void warnOfUnknownFields(const model::Meta& object, std::span<const model::Slip> slips) {
  for (const checks::Finding& finding : checks::checkSlips(object, slips)) {
    if (finding.rule == checks::Rule::UnknownField) printWarning(finding.message, finding.source);
  }
}

/// Explains on all cores. `render` runs there too, and `emit` gets its results in input order.
template <typename Render, typename Emit>
bool explainEach(Scene& scene, const Render& render, const Emit& emit) {
  bool anyRefused = false;
  std::size_t next = 0;
  forEachInOrder(
      scene.workloads.size(),
      [&](std::size_t i) {
        return report::explain(*scene.workloads[i], scene.env).map([&](Explanation&& explanation) {
          const bool refused = explanation.refused();
          return std::pair(refused, render(std::move(explanation)));
        });
      },
      [&](auto&& result) {
        const model::Workload& workload = *scene.workloads[next++];
        showProgress("Sizing", next, scene.workloads.size());
        warnOfUnknownFields(workload.meta, workload.slips);
        if (!result) return scene.addProblem(workload, result.error());
        anyRefused |= result->first;
        emit(result->second);
      });
  return anyRefused;
}

bool printData(Scene& scene, report::ListWriter::Format format) {
  report::ListWriter list(format);
  print(list.begin("Explanation", "items"));
  const bool anyRefused = explainEach(
      scene, [&](const Explanation& each) { return list.convert(toJson(each)); },
      [&](const std::string& item) { print(list.add(item)); });
  print(list.end());
  return anyRefused;
}

bool printDetails(Scene& scene) {
  const report::Terminal terminal = standardOutput();
  std::string_view separator;
  return explainEach(
      scene, [&](const Explanation& each) { return toDetail(each, terminal); },
      [&](const std::string& text) {
        print(std::exchange(separator, "\n\n"));
        print(text);
      });
}

/// Adds each workload to a Summary or an ExplainPage.
template <typename Listing>
bool listEach(Scene& scene, Listing& listing) {
  std::set<model::ObjectRef> owners;
  for (const model::Workload* workload : scene.workloads) {
    if (!workload->ownerKind.empty()) owners.insert(workload->owner());
  }
  std::set<model::ObjectRef> ownersShown;
  for (const model::Workload* workload : scene.workloads) {
    if (owners.contains(workload->meta.ref)) ownersShown.insert(workload->meta.ref);
  }
  return explainEach(
      scene, [](Explanation&& each) { return std::move(each); },
      [&](const Explanation& each) { listing.add(each, !ownersShown.contains(each.workload->owner())); });
}

bool printPage(Scene& scene) {
  report::html::ExplainPage page(version());
  const bool anyRefused = listEach(scene, page);
  std::vector<report::Unreadable> unreadable;
  unreadable.reserve(scene.input.problems.size());
  for (const auto& [source, message] : scene.input.problems) unreadable.push_back({source, message});
  print(page.finish(unreadable));
  return anyRefused;
}

bool printSummary(Scene& scene, bool wide) {
  report::Summary summary(wide);
  const bool anyRefused = listEach(scene, summary);
  if (!scene.workloads.empty()) print(summary.render(standardOutput()));
  return anyRefused;
}

int explain(const ExplainFlags& flags) {
  const auto scene = loadScene(flags.scene);
  if (!scene) return Failed;
  for (const auto& [meta, slips] : scene->input.inventory.contextSlips) warnOfUnknownFields(meta, slips);

  bool anyRefused = false;
  if (const auto format = dataFormatOf(flags.output)) {
    anyRefused = printData(*scene, *format);
  } else if (flags.output == "html") {
    anyRefused = printPage(*scene);
  } else if (flags.detail || (isPlainOutput(flags.output) && scene->workloads.size() == 1)) {
    anyRefused = printDetails(*scene);
  } else {
    anyRefused = printSummary(*scene, flags.output == "wide");
  }
  if (scene->workloads.empty() && scene->input.problems.empty()) {
    printNothingFound(*scene);
    return Failed;
  }
  if (scene->skipped() > 0)
    printNote(
        fmt::format("skipped {}: {}", counted(scene->skipped(), "other object"), scene->describeSkipped()));
  if (!scene->input.problems.empty()) return Failed;
  return anyRefused ? Found : Fine;
}

}  // namespace

Command explainCommand() {
  const auto flags = std::make_shared<ExplainFlags>();
  Command command{.name = "explain",
                  .summary = "What pod will this VM get, and why?",
                  .footer = R"(Examples:
  vmfit explain -f db.yaml
  vmfit explain -f vms/ -R --kubevirt-version 1.8 -o wide
  vmfit explain vm/db -n tenant
  vmfit explain -A -o html > fleet.html

Exit status: 0 fine, 1 a VM is refused, 2 bad usage or unreadable input.)",
                  .flags = inputFlags(flags->scene),
                  .run = [flags] { return explain(*flags); }};
  command.flags.push_back({"-o,--output",
                           &flags->output,
                           "table, wide, json, yaml or html",
                           "FORMAT",
                           {"table", "text", "wide", "json", "yaml", "html"}});
  command.flags.push_back({"--detail", &flags->detail, "Every term of every workload, not a summary"});
  return command;
}

}  // namespace vmfit::cli
