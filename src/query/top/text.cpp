#include "core/base/text.h"

#include <algorithm>

#include "query/top/output.h"

namespace vmfit::top {
namespace {

std::string countCell(std::optional<std::int64_t> count) { return count ? std::to_string(*count) : "?"; }

/// A row, whose cells bring their own titles. The first is its name.
struct TopRow {
  std::vector<render::Table::Column> columns;
  std::vector<std::string> cells;
  Risk risk = Risk::None;

  TopRow& word(std::string title, std::string_view cell) {
    columns.push_back({std::move(title)});
    cells.emplace_back(cell.empty() ? "?" : cell);
    return *this;
  }
  TopRow& figure(std::string title, std::string_view cell) {
    word(std::move(title), cell).columns.back().align = render::Table::Align::Right;
    return *this;
  }
};

std::string lockCell(const Vm& vm) {
  if (!vm.lockNeeded) return vm.pod.empty() ? "?" : "-";
  return shortSize(vm.lockLimit) + (vm.lockTooLow() ? "<" + shortSize(vm.lockNeeded) : "");
}

TopRow rowOfVm(const Vm& vm, std::string_view name, bool withHistory, bool wide) {
  const History history = vm.history.value_or(History());
  const Advice advice = vm.advice.value_or(Advice());
  TopRow row{.risk = vm.risk()};
  row.word("NAME", name)
      .figure("GUEST", shortSize(vm.guest))
      .figure("RESERVED", shortSize(vm.overheadReserved));
  if (!withHistory || wide) {
    row.figure("USED", shortSize(vm.overheadUsed)).figure("ROOM", shortSize(vm.roomUnderLimit));
    row.figure("LOCK", lockCell(vm));
  }
  if (withHistory) {
    row.figure("PEAK", shortSize(history.peakOverhead)).figure("ADVISED", shortSize(advice.overhead));
    row.figure("UNUSED", shortSize(advice.neverUsed));
  }
  row.word("RISK", nameOf(row.risk));
  if (!wide) return row;
  if (withHistory)
    row.figure("SEEN", shortSpan(history.observedSeconds)).figure("A DAY", shortSize(history.growthPerDay));
  row.figure("RESIDENT", shortSize(vm.guestResident)).figure("UNDER REQUEST", shortSize(vm.roomUnderRequest));
  row.figure("LOCKED", shortSize(vm.locked));
  row.figure("KILLS", countCell(history.oomKills ? history.oomKills : vm.oomKills));
  return row.word("NODE", vm.node).word("POD", vm.pod);
}

std::vector<TopRow> rowsOfVms(const Usage& usage, const TopView& view) {
  std::map<std::pair<std::string_view, std::string_view>, int> pods;
  for (const Vm& vm : usage.vms) ++pods[{vm.ns, vm.name}];
  std::vector<TopRow> rows;
  rows.reserve(usage.vms.size());
  for (const Vm& vm : usage.vms) {
    std::string name = view.withNamespace ? vm.ns + "/" + vm.name : vm.name;
    if (pods[{vm.ns, vm.name}] > 1) name += " on " + vm.node;  // it is migrating
    rows.push_back(rowOfVm(vm, name, usage.historySeconds.has_value(), view.wide));
  }
  return rows;
}

TopRow rowOfGroup(const Group& group, const TopView& view, bool withHistory) {
  const bool counted = group.vms > 0;
  TopRow row{.risk = group.risk};
  row.word(view.grouping == Grouping::Node ? "NODE" : "NAMESPACE", group.name);
  row.figure("VMS", counted ? std::to_string(group.vms) : "?").figure("GUEST", shortSize(group.guest));
  row.figure("RESERVED", shortSize(group.overheadReserved));
  if (!withHistory || view.wide)
    row.figure("USED", shortSize(group.overheadUsed)).figure("LEAST ROOM", shortSize(group.leastRoom));
  if (withHistory) {
    row.figure("PEAK", shortSize(group.peakOverhead)).figure("ADD", shortSize(group.add));
    row.figure("UNUSED", shortSize(group.neverUsed));
  }
  if (view.wide) row.figure("LOCK NEEDED", shortSize(group.lockNeeded));
  return row.word("RISK", group.atRisk > 1 ? fmt::format("{} +{}", nameOf(group.risk), group.atRisk - 1)
                                           : std::string(nameOf(group.risk)));
}

std::vector<TopRow> rowsOf(const Usage& usage, const TopView& view) {
  if (view.grouping == Grouping::Vm) return rowsOfVms(usage, view);
  std::vector<TopRow> rows;
  for (const Group& group : groupsOf(usage, view.grouping))
    rows.push_back(rowOfGroup(group, view, usage.historySeconds.has_value()));
  return rows;
}

std::string tableOfRows(std::vector<TopRow> rows, const TopView& view, const render::Terminal& terminal) {
  const std::size_t hidden = rows.size() - std::min(rows.size(), view.mostRows);
  rows.resize(rows.size() - hidden);
  if (rows.empty()) return {};
  render::Table table(rows.front().columns);
  for (TopRow& row : rows) table.add(std::move(row.cells), toneOfRisk(row.risk));
  if (!view.wide) table.shorten(0, terminal);
  if (hidden > 0) table.add({fmt::format("and {} more", hidden)}, render::Tone::Faint);
  return table.render(terminal) + '\n';
}

std::string legendOfRisks(const Usage& usage, const render::Terminal& terminal) {
  std::map<Risk, std::int64_t> counts;
  for (const Vm& vm : usage.vms) ++counts[vm.risk()];
  counts.erase(Risk::None);
  std::size_t widest = 0;
  for (const auto& [risk, count] : counts)
    widest = std::max(widest, fmt::formatted_size("{} {}:", count, nameOf(risk)));
  std::string text;
  for (const auto& [risk, count] : counts) {
    text += terminal.paragraph(fmt::format("{:{}} ", fmt::format("{} {}:", count, nameOf(risk)), widest),
                               meaningOf(risk), toneOfRisk(risk));
  }
  return text;
}

std::string sentenceOfTotals(const Usage& usage, const render::Terminal& terminal) {
  if (usage.vms.empty()) return {};
  const Group total = totalOf(usage);
  return terminal.paragraph(
      "",
      fmt::format("{} with {} of guest memory. Overhead: {} reserved, {} used.", counted(total.vms, "VM"),
                  shortSize(total.guest), shortSize(total.overheadReserved), shortSize(total.overheadUsed)));
}

}  // namespace

render::Tone toneOfRisk(Risk risk) {
  if (isError(risk)) return render::Tone::Bad;
  return risk <= Risk::Unknown ? render::Tone::Warning : render::Tone::Plain;
}

std::string shortSize(Reading reading) {
  if (!reading) return "?";
  if (*reading == kNoLimit) return "no limit";
  if (*reading < Bytes()) return "-" + shortSize((*reading * -1).roundedUp(1_Mi));
  if (reading->isMultipleOf(1_Gi)) return human(*reading);
  if (*reading < 1_Mi) return fmt::format("{}Ki", *reading / 1_Ki);
  if (*reading < 10_Gi) return fmt::format("{}Mi", *reading / 1_Mi);
  const bool tebibytes = *reading >= 1024_Gi;
  const std::int64_t tenths = *reading / 1_Mi * 10 / (tebibytes ? 1024 * 1024 : 1024);
  return fmt::format("{}.{}{}", tenths / 10, tenths % 10, tebibytes ? "Ti" : "Gi");
}

std::string shortSize(const Sum& sum) { return shortSize(sum.bytes) + (sum.bytes && sum.partial ? "+" : ""); }

std::string shortSpan(std::int64_t seconds) {
  constexpr std::int64_t kHour = 3600;
  constexpr std::int64_t kDay = 24 * kHour;
  if (seconds >= 3 * kDay || (seconds > 0 && seconds % kDay == 0)) return fmt::format("{}d", seconds / kDay);
  return seconds >= kHour ? fmt::format("{}h", seconds / kHour) : fmt::format("{}m", seconds / 60);
}

std::string describe(const Agent& failed) {
  return fmt::format("{} (agent {}): {}", failed.node.empty() ? "a node" : failed.node, failed.pod,
                     failed.problem);
}

std::string topText(const Usage& usage, const TopView& view, const render::Terminal& terminal) {
  std::string text = tableOfRows(rowsOf(usage, view), view, terminal);
  text += sentenceOfTotals(usage, terminal) + legendOfRisks(usage, terminal);
  if (const auto failed = usage.failedAgents(); !failed.empty()) {
    text += text.empty() ? "" : "\n";
    text += terminal.paint(render::Tone::Warning, fmt::format("No readings from {} of {}:", failed.size(),
                                                              counted(std::ssize(usage.agents), "node"))) +
            '\n';
    for (const Agent& agent : failed) text += terminal.paragraph("  ", describe(agent));
  }
  return usage.historySeconds && !usage.vms.empty() ? text + topAdvice(usage, view, terminal) : text;
}

}  // namespace vmfit::top
