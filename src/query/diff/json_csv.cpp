#include <algorithm>

#include "core/base/text.h"
#include "core/rules/registry.h"
#include "query/diff/output.h"
#include "query/render/csv.h"
#include "query/render/finding_json.h"

namespace vmfit::diff {
namespace {

using manifest::JsonWriter;

void writeFootprint(JsonWriter& out, const Footprint& footprint) {
  out.member("guestBytes", footprint.guest.count())
      .member("overheadBytes", footprint.overhead.count())
      .member("requestBytes", footprint.request.count())
      .member("limitBytes", footprint.limit.count())
      .member("cpuMilli", footprint.cpu.count());
}

void writeStanding(JsonWriter& out, std::string_view key, const std::optional<Standing>& standing) {
  out.key(key);
  if (!standing) {
    out.null();
    return;
  }
  out.beginObject().member("outlook", nameOf(standing->outlook)).member("replicas", standing->replicas);
  if (standing->pod) writeFootprint(out, *standing->pod);
  out.endObject();
}

void writeDeltas(JsonWriter& out, std::string_view key, const std::vector<Delta>& deltas) {
  const auto side = [&](std::string_view name, const std::optional<std::int64_t>& value) {
    if (value == Delta::kUnlimited) {
      out.member(name, "unlimited");
    } else {
      out.member(name, value);
    }
  };
  out.key(key).beginArray();
  for (const Delta& delta : deltas) {
    out.beginObject().member("name", delta.name);
    side("before", delta.before);
    side("after", delta.after);
    out.endObject();
  }
  out.endArray();
}

void writeTextOrNull(JsonWriter& out, std::string_view key, std::string_view text) {
  out.member(key, text.empty() ? std::nullopt : std::optional(text));
}

std::string changeJson(const Change& change) {
  std::string json;
  JsonWriter out = render::ListWriter::itemWriter(json);
  render::writeRef(out.beginObject(), change.ref);
  render::writeSource(out, change.source);
  writeTextOrNull(out, "node", change.node);
  out.member("change", nameOf(change.kind()));
  writeTextOrNull(out, "loses", nameOf(change.loss()));
  writeTextOrNull(out, "reason", change.reason);
  writeTextOrNull(out, "applies", nameOf(change.applies));
  writeStanding(out, "before", change.before);
  writeStanding(out, "after", change.after);
  writeDeltas(out, "values", change.values);
  writeDeltas(out, "terms", change.terms);
  render::writeFindings(out, "newFindings", change.gained);
  render::writeFindings(out, "resolvedFindings", change.resolved);
  out.endObject();
  return json;
}

void writeTotal(JsonWriter& out, const Total& total) {
  writeFootprint(out.key("before").beginObject().member("pods", total.before.pods), total.before);
  writeFootprint(out.endObject().key("after").beginObject().member("pods", total.after.pods), total.after);
  out.endObject();
}

void writeTotals(JsonWriter& out, std::string_view key, const std::vector<Total>& totals) {
  out.key(key).beginArray();
  for (const Total& total : totals) {
    writeTotal(out.beginObject().member("name", total.name).member("changes", total.changes), total);
    out.member("capacityBytes", total.capacity ? std::optional(total.capacity->count()) : std::nullopt)
        .endObject();
  }
  out.endArray();
}

std::string totalsJson(const Difference& difference) {
  std::string json;
  JsonWriter out(json, JsonWriter::Style::Indented);
  out.beginObject().key("terms").beginArray();
  for (const auto& [name, workloads, change] : difference.terms)
    out.beginObject()
        .member("name", name)
        .member("workloads", workloads)
        .member("changeBytes", change.count())
        .endObject();
  writeTotals(out.endArray(), "namespaces", difference.namespaces);
  writeTotals(out, "nodes", difference.nodes);
  out.key("lostDrains").beginArray();
  for (const auto& [node, verdict, reason] : difference.lostDrains)
    out.beginObject()
        .member("name", node)
        .member("verdict", nameOf(verdict))
        .member("reason", reason)
        .endObject();
  render::writeFindings(out.endArray(), "newContextFindings", difference.contextFindings);
  render::writeStrings(out, "assumptions", difference.assumptions);
  writeTextOrNull(out.key("summary").beginObject(), "beforeRelease", difference.beforeRelease);
  writeTextOrNull(out, "afterRelease", difference.afterRelease);
  out.member("compared", difference.compared);
  for (const auto kind : {Change::Kind::Changed, Change::Kind::Added, Change::Kind::Removed})
    out.member(nameOf(kind), difference.count(kind));
  out.member("loseStart", difference.count(Change::Loss::Start))
      .member("loseMigration", difference.count(Change::Loss::Migration))
      .member("unreadable", difference.unreadable);
  writeTotal(out, difference.all);
  out.endObject().endObject();
  return json;
}

void addStandingCells(render::CsvRow& row, const std::optional<Standing>& standing) {
  row.text(standing ? nameOf(standing->outlook) : "")
      .number(standing ? std::optional(standing->replicas) : std::nullopt);
  const Footprint pod = standing ? standing->pod.value_or(Footprint()) : Footprint();
  for (const auto figure :
       {pod.guest.count(), pod.overhead.count(), pod.request.count(), pod.limit.count(), pod.cpu.count()})
    row.number(pod.pods > 0 ? std::optional(figure) : std::nullopt);
}

std::string deltasCell(const std::vector<Delta>& deltas) {
  std::vector<std::string> parts;
  parts.reserve(deltas.size());
  for (const Delta& each : deltas) {
    parts.push_back(
        each.isUnlimited()
            ? fmt::format("{}:{}", each.name, each.after == Delta::kUnlimited ? "unlimited" : "limited")
            : fmt::format("{}:{:+}", each.name, each.change()));
  }
  return joined(parts, " ");
}

}  // namespace

void writeDiffData(const Difference& difference, render::ListWriter::Format format,
                   const cluster::ForEach& forEach, const std::function<void(std::string_view)>& emit) {
  constexpr std::size_t kItemsAtOnce = 2048;
  render::ListWriter list(format);
  emit(list.begin("Difference", "items"));
  for (std::span rest = difference.changes; !rest.empty();) {
    std::vector<std::string> items(std::min(kItemsAtOnce, rest.size()));
    forEach(items.size(), [&](std::size_t i) { items[i] = list.convert(changeJson(rest[i])); });
    for (const std::string& item : items) emit(list.add(item));
    rest = rest.subspan(items.size());
  }
  emit(list.end(totalsJson(difference)));
}

std::string diffCsv(const Difference& difference) {
  render::CsvRow header;
  for (const char* title : {"kind", "namespace", "name", "node", "change", "loses"}) header.text(title);
  for (const char* side : {"before", "after"}) {
    for (const char* title : {"outlook", "replicas", "guest_bytes", "overhead_bytes", "request_bytes",
                              "limit_bytes", "cpu_milli"})
      header.text(fmt::format("{}_{}", side, title));
  }
  std::string out = header.text("values").text("terms").text("new_findings").text("reason").line();
  for (const Change& change : difference.changes) {
    render::CsvRow row;
    row.text(change.ref.kind).text(change.ref.ns).text(change.ref.name).text(change.node);
    row.text(nameOf(change.kind())).text(nameOf(change.loss()));
    addStandingCells(row, change.before);
    addStandingCells(row, change.after);
    std::vector<std::string> rules;
    rules.reserve(change.gained.size());
    for (const rules::Finding& finding : change.gained) rules.emplace_back(finding.rule);
    out += row.text(deltasCell(change.values))
               .text(deltasCell(change.terms))
               .text(joined(rules, " "))
               .text(change.reason)
               .line();
  }
  return out;
}

}  // namespace vmfit::diff
