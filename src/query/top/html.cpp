#include "query/top/html.h"

#include <algorithm>

#include "query/render/html/page.h"
#include "query/top/output.h"

namespace vmfit::report::html {
namespace {

using fleet::Reading;
using fleet::Risk;

Cell readingCell(Reading reading) {
  if (!reading) return {.text = "?", .tone = Tone::Faint};
  return {shortSize(reading), static_cast<double>(reading->count())};
}

Cell sumCell(const fleet::Sum& sum) {
  Cell shown = readingCell(sum.bytes);
  shown.text = shortSize(sum);
  return shown;
}

Cell riskCell(Risk risk) { return {std::string(nameOf(risk)), -static_cast<double>(risk), toneOfRisk(risk)}; }

/// With all of the guest resident, as the room is counted.
Cell barAgainstLimit(const fleet::Vm& vm) {
  if (!vm.guest || !vm.overheadUsed) return {};
  Bar bar{.segments = {{"guest", *vm.guest}, {"overhead", *vm.overheadUsed}}};
  if (vm.roomUnderLimit && *vm.roomUnderLimit != fleet::kNoLimit)
    bar.limit = *vm.guest + *vm.overheadUsed + *vm.roomUnderLimit;
  return {.bars = {std::move(bar)}};
}

Cell usedOfReserved(Reading used, Reading reserved) {
  Cell shown = readingCell(used);
  if (!used || !reserved) return shown;
  shown.bars = {{.segments = {{"overhead", *used}, {"unused", *reserved - *used}}}};
  if (*used > *reserved) shown.bars.front().limit = std::max(*reserved, Bytes());
  return shown;
}

Detail detailOfReadings(const fleet::Vm& vm) {
  Table table({{"READING"}, {"SIZE", Table::Align::Right}, {"BYTES", Table::Align::Right}});
  const auto add = [&](const char* name, Reading reading) {
    const bool finite = reading && *reading != fleet::kNoLimit;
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
  Detail detail{{std::move(table)}};
  if (vm.risk() != Risk::None)
    detail.facts.push_back({"Risk", std::string(meaningOf(vm.risk())), toneOfRisk(vm.risk())});
  if (!vm.pod.empty()) detail.facts.push_back({"Pod", vm.pod});
  if (vm.oomKills) detail.facts.push_back({"OOM kills", std::to_string(*vm.oomKills)});
  return detail;
}

void addVms(Page& page, const fleet::Survey& survey) {
  using enum Column::Kind;
  const std::vector<Column> columns{{"Name", Name},    {"Namespace", Choice}, {"Node", Choice},
                                    {"Risk", Choice},  {"Guest", Number},     {"Room", Number},
                                    {"Memory", Gauge}, {"Reserved", Number},  {"Used", Gauge}};
  page.beginTable("VMs", columns, "No running VM was found.");
  for (const fleet::Vm& vm : survey.vms) {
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

void addGroups(Page& page, const fleet::Survey& survey, fleet::Grouping grouping) {
  using enum Column::Kind;
  const std::vector<Column> columns{{"Name", Name},       {"Risk", Choice},  {"VMs", Number},
                                    {"At risk", Number},  {"Guest", Number}, {"Least room", Number},
                                    {"Reserved", Number}, {"Used", Gauge}};
  page.beginTable(grouping == fleet::Grouping::Node ? "Nodes" : "Namespaces", columns, "None has a VM.");
  for (const fleet::Group& group : groupsOf(survey, grouping)) {
    Cell used = usedOfReserved(group.overheadUsed.bytes, group.overheadReserved.bytes);
    used.text = shortSize(group.overheadUsed);
    const auto known = [&](std::int64_t count) { return group.vms > 0 ? countCell(count) : readingCell({}); };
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

std::string topPage(const fleet::Survey& survey, fleet::Grouping grouping, std::string_view toolVersion) {
  Page page("top", "What do the VMs use, and which is close to being killed? " + survey.time, toolVersion);
  const fleet::Group total = totalOf(survey);
  page.addFigure("VMs", std::to_string(total.vms));
  page.addFigure("At risk", std::to_string(total.atRisk),
                 total.atRisk > 0 ? toneOfRisk(total.risk) : Tone::Plain);
  page.addFigure("Guest memory", shortSize(total.guest));
  page.addFigure("Overhead reserved", shortSize(total.overheadReserved));
  page.addFigure("Overhead used", shortSize(total.overheadUsed));

  std::vector<std::string> silent;
  for (const fleet::Agent& agent : survey.silentAgents()) silent.push_back(describe(agent));
  page.addNotes("Nodes without readings", silent, Tone::Warning);
  if (grouping != fleet::Grouping::Vm) addGroups(page, survey, grouping);
  addVms(page, survey);
  if (survey.historySeconds && !survey.vms.empty()) page.addText("From history", topAdvice(survey, {}, {}));
  return page.render();
}

}  // namespace vmfit::report::html
