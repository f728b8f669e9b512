#include <algorithm>

#include "query/render/html/page.h"
#include "query/top/output.h"

namespace vmfit::top {
namespace {

render::html::Cell readingCell(Reading reading) {
  if (!reading) return {.text = "?", .tone = render::Tone::Faint};
  return {shortSize(reading), static_cast<double>(reading->count())};
}

render::html::Cell sumCell(const Sum& sum) {
  render::html::Cell shown = readingCell(sum.bytes);
  shown.text = shortSize(sum);
  return shown;
}

render::html::Cell riskCell(Risk risk) {
  return {std::string(nameOf(risk)), -static_cast<double>(risk), toneOfRisk(risk)};
}

/// With all of the guest resident, as the room is counted.
render::html::Cell barAgainstLimit(const Vm& vm) {
  if (!vm.guest || !vm.overheadUsed) return {};
  render::html::Bar bar{.segments = {{"guest", *vm.guest}, {"overhead", *vm.overheadUsed}}};
  if (vm.roomUnderLimit && *vm.roomUnderLimit != kNoLimit)
    bar.limit = *vm.guest + *vm.overheadUsed + *vm.roomUnderLimit;
  return {.bars = {std::move(bar)}};
}

render::html::Cell usedOfReserved(Reading used, Reading reserved) {
  render::html::Cell shown = readingCell(used);
  if (!used || !reserved) return shown;
  shown.bars = {{.segments = {{"overhead", *used}, {"unused", *reserved - *used}}}};
  if (*used > *reserved) shown.bars.front().limit = std::max(*reserved, Bytes());
  return shown;
}

render::Detail detailOfReadings(const Vm& vm) {
  render::Table table(
      {{"READING"}, {"SIZE", render::Table::Align::Right}, {"BYTES", render::Table::Align::Right}});
  const auto add = [&](const char* name, Reading reading) {
    const bool finite = reading && *reading != kNoLimit;
    table.add({name, shortSize(reading), finite ? std::to_string(reading->count()) : "-"});
  };
  add("guest", vm.guest);
  add("  resident", vm.guestResident);
  add("overhead reserved", vm.overheadReserved);
  add("overhead used", vm.overheadUsed);
  add("room under the limit", vm.roomUnderLimit);
  add("room under the request", vm.roomUnderRequest);
  if (vm.lockNeeded) {
    add("lock limit", vm.lockLimit);
    add("  needed", vm.lockNeeded);
    add("  locked", vm.locked);
  }
  if (vm.history && vm.advice) {
    add("overhead at its peak", vm.history->peakOverhead);
    add("overhead advised", vm.advice->overhead);
    add("never used", vm.advice->neverUsed);
  }
  render::Detail detail{{std::move(table)}};
  if (vm.risk() != Risk::None)
    detail.facts.push_back({"Risk", std::string(meaningOf(vm.risk())), toneOfRisk(vm.risk())});
  if (!vm.pod.empty()) detail.facts.push_back({"Pod", vm.pod});
  if (vm.oomKills) detail.facts.push_back({"OOM kills", std::to_string(*vm.oomKills)});
  return detail;
}

void addVms(render::html::Page& page, const Usage& usage) {
  using enum render::html::Column::Kind;
  const std::vector<render::html::Column> columns{{"Name", Name},    {"Namespace", Choice}, {"Node", Choice},
                                                  {"Risk", Choice},  {"Guest", Number},     {"Room", Number},
                                                  {"Memory", Gauge}, {"Reserved", Number},  {"Used", Gauge}};
  page.beginTable("VMs", columns, "No running VM was found.");
  for (const Vm& vm : usage.vms) {
    page.addRow({.cells = {{vm.name},
                           {vm.ns},
                           {vm.node},
                           riskCell(vm.risk()),
                           readingCell(vm.guest),
                           readingCell(vm.roomUnderLimit),
                           barAgainstLimit(vm),
                           readingCell(vm.overheadReserved),
                           usedOfReserved(vm.overheadUsed, vm.overheadReserved)},
                 .detail = detailOfReadings(vm)});
  }
}

void addGroups(render::html::Page& page, const Usage& usage, Grouping grouping) {
  using enum render::html::Column::Kind;
  const std::vector<render::html::Column> columns{
      {"Name", Name},    {"Risk", Choice},       {"VMs", Number},      {"At risk", Number},
      {"Guest", Number}, {"Least room", Number}, {"Reserved", Number}, {"Used", Gauge}};
  page.beginTable(grouping == Grouping::Node ? "Nodes" : "Namespaces", columns, "None has a VM.");
  for (const Group& group : groupsOf(usage, grouping)) {
    render::html::Cell used = usedOfReserved(group.overheadUsed.bytes, group.overheadReserved.bytes);
    used.text = shortSize(group.overheadUsed);
    const auto known = [&](std::int64_t count) {
      return group.vms > 0 ? render::html::countCell(count) : readingCell({});
    };
    page.addRow({{{group.name},
                  riskCell(group.risk),
                  known(group.vms),
                  known(group.atRisk),
                  sumCell(group.guest),
                  readingCell(group.leastRoom),
                  sumCell(group.overheadReserved),
                  std::move(used)}});
  }
}

}  // namespace

std::string topPage(const Usage& usage, Grouping grouping, std::string_view toolVersion) {
  render::html::Page page("top", "What do the VMs use, and which is close to being killed? " + usage.time,
                          toolVersion);
  const Group total = totalOf(usage);
  page.addFigure("VMs", std::to_string(total.vms));
  page.addFigure("At risk", std::to_string(total.atRisk),
                 total.atRisk > 0 ? toneOfRisk(total.risk) : render::Tone::Plain);
  page.addFigure("Guest memory", shortSize(total.guest));
  page.addFigure("Overhead reserved", shortSize(total.overheadReserved));
  page.addFigure("Overhead used", shortSize(total.overheadUsed));

  std::vector<std::string> failed;
  for (const Agent& agent : usage.failedAgents()) failed.push_back(describe(agent));
  page.addNotes("Nodes without readings", failed, render::Tone::Warning);
  if (grouping != Grouping::Vm) addGroups(page, usage, grouping);
  addVms(page, usage);
  if (usage.historySeconds && !usage.vms.empty()) page.addText("From history", topAdvice(usage, {}, {}));
  return page.render();
}

}  // namespace vmfit::top
