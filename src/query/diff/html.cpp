#include "query/diff/html.h"

#include "core/base/text.h"
#include "query/diff/wording.h"
#include "query/render/html/page.h"
#include "query/render/list_writer.h"

namespace vmfit::diff {
namespace {

render::html::Cell roughCell(Bytes size) { return {roughly(size), static_cast<double>(size.count())}; }
render::html::Cell changeCell(Bytes change) {
  return {signedSize(change), static_cast<double>(change.count()), render::Tone::Strong};
}

render::html::Cell requestOfSide(const std::optional<Standing>& side) {
  if (side && side->pod) return roughCell(side->pod->request * side->replicas);
  return {.text = side ? "refused" : "none", .tone = render::Tone::Faint};
}

render::html::Bar barOfSide(const char* label, const Change& change, const std::optional<Standing>& side) {
  render::html::Bar bar{label};
  if (!side || !side->pod) return bar;
  const Footprint& pod = *side->pod;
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

std::vector<render::html::Bar> barsOfTerms(const Change& change) {
  if (change.kind() != Change::Kind::Changed) return {};
  std::vector<render::html::Bar> bars{{"more"}, {"less"}};
  for (const Delta& term : change.terms)
    bars[term.change() > 0 ? 0 : 1].segments.push_back({term.name, Bytes(std::abs(term.change()))});
  std::erase_if(bars, [](const render::html::Bar& bar) { return bar.segments.empty(); });
  return bars;
}

render::Detail detailOfChange(const Change& change) {
  constexpr auto kRight = render::Table::Align::Right;
  render::Detail detail;
  const auto addTable = [&](const char* title, const std::vector<Delta>& deltas) {
    render::Table table({{title}, {"BEFORE", kRight}, {"AFTER", kRight}, {"CHANGE", kRight}});
    for (const Delta& delta : deltas) table.add(cellsOf(delta));
    if (!table.empty()) detail.tables.push_back(std::move(table));
  };
  const auto addFact = [&](const char* label, const std::string& text, render::Tone tone) {
    if (!text.empty()) detail.facts.push_back({label, text, tone});
  };
  addTable("EACH POD", change.values);
  addTable("MEMORY REQUEST BY TERM", change.terms);
  addFact("Because", change.reason, render::Tone::Bad);
  addFact("Fix", change.fix, render::Tone::Good);
  for (const rules::Finding& finding : change.gained) {
    if (isReasonOf(change, finding)) continue;
    addFact("New", finding.message, render::Tone::Warning);
    addFact("Fix", finding.fix.text(), render::Tone::Good);
  }
  for (const rules::Finding& finding : change.resolved) addFact("Gone", finding.message, render::Tone::Good);
  addFact("Node", change.node, render::Tone::Strong);
  addFact("Source", render::describe(change.source), render::Tone::Strong);
  return detail;
}

render::html::Cell outcomeOf(const Change& change) {
  if (change.loss() != Change::Loss::None)
    return {.text = std::string(lossOf(change)), .tone = render::Tone::Bad};
  return {.text = std::string(nameOf(change.kind())),
          .tone = change.gained.empty() ? render::Tone::Plain : render::Tone::Warning,
          .note = change.kind() == Change::Kind::Changed ? gistOf(change) : ""};
}

void addChanges(render::html::Page& page, const std::vector<Change>& changes) {
  using enum render::html::Column::Kind;
  const std::vector<render::html::Column> columns{
      {"Name", Name},    {"Namespace", Choice}, {"Outcome", Choice}, {"Before", Number},
      {"After", Number}, {"Change", Number},    {"Memory", Amounts}, {"Terms", Gauge}};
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

void addTotals(render::html::Page& page, const char* title, const char* capacity,
               const std::vector<Total>& totals) {
  using enum render::html::Column::Kind;
  if (totals.empty()) return;
  const std::vector<render::html::Column> columns{{"Name", Name},    {"Changes", Number}, {"Before", Number},
                                                  {"After", Number}, {"Change", Number},  {capacity, Number},
                                                  {"Memory", Gauge}};
  page.beginTable(title, columns, "");
  for (const Total& each : totals) {
    page.addRow({{{each.name},
                  render::html::countCell(each.changes),
                  roughCell(each.before.request),
                  roughCell(each.after.request),
                  changeCell(each.after.request - each.before.request),
                  each.capacity ? roughCell(*each.capacity) : render::html::Cell(),
                  {.bars = {{"before", {{"requested", each.before.request}}},
                            {"after", {{"requested", each.after.request}}, each.capacity}}}}});
  }
}

void addTermTotals(render::html::Page& page, const std::vector<TermTotal>& terms) {
  using enum render::html::Column::Kind;
  if (terms.empty()) return;
  page.beginTable(
      "Terms", std::vector<render::html::Column>{{"Name", Name}, {"Workloads", Number}, {"Change", Number}},
      "");
  for (const auto& [name, workloads, change] : terms)
    page.addRow({{{name}, render::html::countCell(workloads), changeCell(change)}});
}

}  // namespace

std::string diffPage(const Difference& difference, std::string_view toolVersion) {
  const std::string releases = releasesOf(difference);
  render::html::Page page("diff", releases.empty() ? "What changes?" : "What changes? " + releases,
                          toolVersion);
  const auto addLosses = [&](std::string_view label, Change::Loss loss) {
    const std::int64_t count = difference.count(loss);
    page.addFigure(label, std::to_string(count), count > 0 ? render::Tone::Bad : render::Tone::Plain);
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
    page.addNotes("This comparison is incomplete", notes, render::Tone::Bad);
  }
  std::vector<std::string> warnings;
  warnings.reserve(difference.contextFindings.size());
  for (const rules::Finding& each : difference.contextFindings)
    warnings.push_back(fmt::format("{}: {}", render::describe(each.object), each.message));
  page.addNotes("New findings in other objects", warnings, render::Tone::Warning);
  std::vector<std::string> drains;
  drains.reserve(difference.lostDrains.size());
  for (const cluster::LostDrain& each : difference.lostDrains) drains.push_back(describe(each));
  page.addNotes("Nodes that would no longer drain", drains, render::Tone::Bad);
  addChanges(page, difference.changes);
  addTermTotals(page, difference.terms);
  addTotals(page, "Namespaces", "Quota", difference.namespaces);
  addTotals(page, "Nodes", "Allocatable", difference.nodes);
  page.addNotes("Assumed", difference.assumptions);
  return page.render();
}

}  // namespace vmfit::diff
