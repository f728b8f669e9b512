#include "query/drain/output.h"
#include "query/drain/wording.h"
#include "query/render/html/page.h"

namespace vmfit::drain {
namespace {

using render::html::Column;
using Outcome = Evacuation::Outcome;

void addVerdicts(render::html::Page& page, const Drain& drain) {
  using enum Column::Kind;
  const std::vector<Column> columns{{"Node", Name},
                                    {"Verdict", Choice},
                                    {drain.lose > 0 ? "Restart" : "Migrate", Number},
                                    {"Stop", Number},
                                    {"Block", Number}};
  page.beginTable("Verdicts", columns, "");
  for (const NodeVerdict& node : drain.nodes) {
    const auto count = [&](Outcome outcome) { return render::html::countCell(countOf(node, outcome)); };
    const Evacuation::Verdict verdict = node.evacuation->verdict;
    page.addRow({.cells = {{.text = drain.nameOf(node.node),
                            .note = node.together.size() > 1 ? namesOf(node, drain) : ""},
                           {.text = std::string(nameOf(verdict)), .tone = toneOf(verdict)},
                           count(drain.lose > 0 ? Outcome::Restarts : Outcome::Migrates),
                           count(Outcome::Stops),
                           count(Outcome::Blocks)},
                 .detail = detailOf(node, drain, false)});
  }
}

void addFills(render::html::Page& page, const Drain& drain) {
  using enum Column::Kind;
  const std::vector<Column> columns{
      {"Node", Name}, {"Allocatable", Number}, {"Before", Number}, {"After", Number}, {"Memory", Gauge}};
  page.beginTable(
      drain.together ? "Memory requested" : "Memory requested, now and in the case that adds most", columns,
      "");
  for (const auto& [name, allocatable, before, after] : drain.fills) {
    const Bytes kept = std::min(before, after);
    page.addRow({{{name},
                  render::html::sizeCell(allocatable),
                  render::html::sizeCell(before),
                  render::html::sizeCell(after),
                  {.bars = {{"before", {{"requested", before}}, allocatable},
                            {"after", {{"requested", kept}, {"arriving", after - kept}}, allocatable}}}}});
  }
}

}  // namespace

std::string drainPage(const Drain& drain, std::string_view toolVersion) {
  using enum Evacuation::Verdict;
  render::html::Page page("can-drain", headlineOf(drain), toolVersion);
  for (const auto& [label, verdict] : {std::pair("Drain", Drains),
                                       {"Stuck", Stuck},
                                       {"Order-dependent", OrderDependent},
                                       {"Undecided", Undecided}}) {
    const std::int64_t count = drain.count(verdict);
    page.addFigure(label, std::to_string(count), count > 0 ? toneOf(verdict) : render::Tone::Plain);
  }
  addVerdicts(page, drain);
  addFills(page, drain);
  page.addNotes("Assumed", drain.assumptions);
  return page.render();
}

}  // namespace vmfit::drain
