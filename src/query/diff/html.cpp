#include "query/diff/html.h"

#include "core/base/text.h"
#include "query/diff/wording.h"
#include "query/render/html/page.h"
#include "query/render/list_writer.h"

namespace vmfit::report::html {
namespace {

using whatif::Change;
using whatif::Standing;

Cell roughCell(Bytes size) { return {roughly(size), static_cast<double>(size.count())}; }
Cell changeCell(Bytes change) {
  return {signedSize(change), static_cast<double>(change.count()), Tone::Strong};
}

Cell requestOfSide(const std::optional<Standing>& side) {
  if (side && side->pod) return roughCell(side->pod->request * side->replicas);
  return {.text = side ? "refused" : "none", .tone = Tone::Faint};
}

Bar barOfSide(const char* label, const Change& change, const std::optional<Standing>& side) {
  Bar bar{label};
  if (!side || !side->pod) return bar;
  const whatif::Footprint& pod = *side->pod;
  bar.segments.push_back({"guest", pod.guest * side->replicas});
  if (change.ref.kind.starts_with("VirtualMachine")) {
    bar.segments.push_back({"overhead", pod.overhead * side->replicas});
    bar.segments.push_back({"helpers", pod.helpers * side->replicas});
  } else {
    bar.segments.push_back({"room", (pod.request - pod.guest) * side->replicas});
  }
  if (side->limited) bar.limit = pod.limit * side->replicas;
  return bar;
}

std::vector<Bar> barsOfTerms(const Change& change) {
  if (change.kind() != Change::Kind::Changed) return {};
  std::vector<Bar> bars{{"more"}, {"less"}};
  for (const whatif::Delta& term : change.terms)
    bars[term.change() > 0 ? 0 : 1].segments.push_back({term.name, Bytes(std::abs(term.change()))});
  std::erase_if(bars, [](const Bar& bar) { return bar.segments.empty(); });
  return bars;
}

Detail detailOfChange(const Change& change) {
  constexpr auto kRight = Table::Align::Right;
  Detail detail;
  const auto addTable = [&](const char* title, const std::vector<whatif::Delta>& deltas) {
    Table table({{title}, {"BEFORE", kRight}, {"AFTER", kRight}, {"CHANGE", kRight}});
    for (const whatif::Delta& delta : deltas) table.add(cellsOf(delta));
    if (!table.empty()) detail.tables.push_back(std::move(table));
  };
  const auto addFact = [&](const char* label, const std::string& text, Tone tone) {
    if (!text.empty()) detail.facts.push_back({label, text, tone});
  };
  addTable("EACH POD", change.values);
  addTable("MEMORY REQUEST BY TERM", change.terms);
  addFact("Because", change.reason, Tone::Bad);
  addFact("Fix", change.fix, Tone::Good);
  for (const checks::Finding& finding : change.gained) {
    if (isReasonOf(change, finding)) continue;
    addFact("New", finding.message, Tone::Warning);
    addFact("Fix", finding.fix, Tone::Good);
  }
  for (const checks::Finding& finding : change.resolved) addFact("Gone", finding.message, Tone::Good);
  addFact("Node", change.node, Tone::Strong);
  addFact("Source", describe(change.source), Tone::Strong);
  return detail;
}

Cell outcomeOf(const Change& change) {
  if (change.loss() != Change::Loss::None) return {.text = std::string(lossOf(change)), .tone = Tone::Bad};
  return {.text = std::string(nameOf(change.kind())),
          .tone = change.gained.empty() ? Tone::Plain : Tone::Warning,
          .note = change.kind() == Change::Kind::Changed ? gistOf(change) : ""};
}

void addChanges(Page& page, const std::vector<Change>& changes) {
  using enum Column::Kind;
  const std::vector<Column> columns{{"Name", Name},      {"Namespace", Choice}, {"Outcome", Choice},
                                    {"Before", Number},  {"After", Number},     {"Change", Number},
                                    {"Memory", Amounts}, {"Terms", Gauge}};
  page.beginTable("Workloads", columns, "No change.");
  for (const Change& each : changes) {
    page.addRow(
        {.cells = {{.text = each.ref.name, .note = each.ref.kind},
                   {each.ref.ns},
                   outcomeOf(each),
                   requestOfSide(each.before),
                   requestOfSide(each.after),
                   changeCell(each.requestChange),
                   {.bars = {barOfSide("before", each, each.before), barOfSide("after", each, each.after)}},
                   {.bars = barsOfTerms(each)}},
         .detail = detailOfChange(each)});
  }
}

void addTotals(Page& page, const char* title, const char* capacity,
               const std::vector<whatif::Total>& totals) {
  using enum Column::Kind;
  if (totals.empty()) return;
  const std::vector<Column> columns{{"Name", Name},    {"Changes", Number}, {"Before", Number},
                                    {"After", Number}, {"Change", Number},  {capacity, Number},
                                    {"Memory", Gauge}};
  page.beginTable(title, columns, "");
  for (const whatif::Total& each : totals) {
    page.addRow({{{each.name},
                  countCell(each.changes),
                  roughCell(each.before.request),
                  roughCell(each.after.request),
                  changeCell(each.after.request - each.before.request),
                  each.capacity ? roughCell(*each.capacity) : Cell(),
                  {.bars = {{"before", {{"requested", each.before.request}}},
                            {"after", {{"requested", each.after.request}}, each.capacity}}}}});
  }
}

void addTermTotals(Page& page, const std::vector<whatif::TermTotal>& terms) {
  using enum Column::Kind;
  if (terms.empty()) return;
  page.beginTable("Terms", std::vector<Column>{{"Name", Name}, {"Workloads", Number}, {"Change", Number}},
                  "");
  for (const auto& [name, workloads, change] : terms)
    page.addRow({{{name}, countCell(workloads), changeCell(change)}});
}

}  // namespace

std::string diffPage(const whatif::Difference& difference, std::string_view toolVersion) {
  const std::string releases = releasesOf(difference);
  Page page("diff", releases.empty() ? "What changes?" : "What changes? " + releases, toolVersion);
  const auto addLosses = [&](std::string_view label, Change::Loss loss) {
    const std::int64_t count = difference.count(loss);
    page.addFigure(label, std::to_string(count), count > 0 ? Tone::Bad : Tone::Plain);
  };
  page.addFigure("Workloads that differ",
                 fmt::format("{} of {}", difference.changes.size(), difference.compared));
  page.addFigure("Memory requested",
                 signedSize(difference.all.after.request - difference.all.before.request));
  addLosses("Would not start", Change::Loss::Start);
  addLosses("Would no longer migrate", Change::Loss::Migration);
  if (difference.unreadable > 0) {
    const std::vector notes{counted(difference.unreadable, "problem") +
                            " with the input; see standard error"};
    page.addNotes("This comparison is incomplete", notes, Tone::Bad);
  }
  std::vector<std::string> slips;
  slips.reserve(difference.contextFindings.size());
  for (const checks::Finding& each : difference.contextFindings)
    slips.push_back(fmt::format("{}: {}", describe(each.object), each.message));
  page.addNotes("New findings in other objects", slips, Tone::Warning);
  addChanges(page, difference.changes);
  addTermTotals(page, difference.terms);
  addTotals(page, "Namespaces", "Quota", difference.namespaces);
  addTotals(page, "Nodes", "Allocatable", difference.nodes);
  page.addNotes("Assumed", difference.assumptions);
  return page.render();
}

}  // namespace vmfit::report::html
