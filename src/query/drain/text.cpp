#include <array>
#include <set>

#include "query/drain/output.h"
#include "query/drain/wording.h"
#include "query/render/assumptions.h"

namespace vmfit::drain {
namespace {

using Outcome = Evacuation::Outcome;

std::string nodeTable(const Drain& drain, const render::Terminal& terminal) {
  constexpr auto kRight = render::Table::Align::Right;
  const Outcome moves = drain.lose > 0 ? Outcome::Restarts : Outcome::Migrates;
  render::Table table({{"NODE"},
                       {"VERDICT"},
                       {drain.lose > 0 ? "RESTART" : "MIGRATE", kRight},
                       {"STOP", kRight},
                       {"BLOCK", kRight}});
  for (const NodeVerdict& node : drain.nodes) {
    const auto count = [&](Outcome outcome) { return std::to_string(countOf(node, outcome)); };
    const Evacuation::Verdict verdict = node.evacuation->verdict;
    table.add({drain.nameOf(node.node), std::string(nameOf(verdict)), count(moves), count(Outcome::Stops),
               count(Outcome::Blocks)},
              verdict == Evacuation::Verdict::Drains ? render::Tone::Plain : toneOf(verdict));
  }
  return table.render(terminal) + '\n';
}

std::string caseInWords(const NodeVerdict& node, const Drain& drain, const render::Terminal& terminal,
                        bool onlyTrouble) {
  const Evacuation::Verdict verdict = node.evacuation->verdict;
  std::string out = terminal.heading(
      std::array{std::pair(render::Tone::Strong,
                           fmt::format("{}{}:", drain.lose > 0 ? "Without " : "", namesOf(node, drain))),
                 std::pair(toneOf(verdict), std::string(nameOf(verdict)))});
  const render::Detail detail = detailOf(node, drain, onlyTrouble);
  for (const render::Table& table : detail.tables) out += table.render(terminal);
  for (const auto& [label, text, tone] : detail.facts)
    out += terminal.paragraph(fmt::format("  {:<12}", label), text, tone);
  return out + '\n';
}

}  // namespace

std::string drainText(const Drain& drain, const render::Terminal& terminal, bool detail) {
  constexpr std::size_t kMostCases = 10;
  detail |= drain.together;
  std::string out = drain.together ? "" : nodeTable(drain, terminal);
  std::set<const Evacuation*> told;
  for (const NodeVerdict& node : drain.nodes) {
    const bool worthTelling = detail || node.evacuation->verdict != Evacuation::Verdict::Drains;
    if (worthTelling && told.insert(node.evacuation.get()).second && (detail || told.size() <= kMostCases))
      out += caseInWords(node, drain, terminal, !detail);
  }
  if (!detail && told.size() > kMostCases)
    out += terminal.paint(render::Tone::Faint,
                          fmt::format("and {} more, which --detail lists", told.size() - kMostCases)) +
           "\n\n";
  render::Assumptions assumptions;
  assumptions.add(drain.assumptions);
  return out + assumptions.render(terminal) + terminal.paragraph("", headlineOf(drain));
}

}  // namespace vmfit::drain
