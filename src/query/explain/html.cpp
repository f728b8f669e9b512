#include "query/explain/html.h"

#include "core/base/text.h"
#include "query/explain/text.h"
#include "query/render/brief.h"

namespace vmfit::report::html {
namespace {

Cell nameCell(const Explanation& explanation) {
  const model::Workload& workload = *explanation.workload;
  Cell name{.text = workload.meta.ref.name, .note = workload.meta.ref.kind};
  if (workload.replicas != 1) name.note += fmt::format(" ×{}", workload.replicas);
  if (explanation.drifts()) {
    name.note += ", pod differs";
    name.tone = Tone::Warning;
  }
  return name;
}

Cell overheadCell(const Explanation& explanation, Bytes overhead) {
  Cell shown = sizeCell(overhead);
  // Kata's terms make up its guest.
  if (!explanation.vm) return shown;
  Bar& bar = shown.bars.emplace_back();
  for (const sizing::Term& term : explanation.vm->terms) bar.segments.push_back({term.name, term.bytes});
  return shown;
}

}  // namespace

std::vector<Bar> memoryBars(const Explanation& explanation) {
  if (explanation.refused()) return {};
  const Outline outline = outlineOf(explanation);
  if (outline.remote) return {};
  Bar bar{.segments = {{"guest", outline.guest}}, .limit = outline.limit};
  if (const auto& vm = explanation.vm) {
    const auto memoryOf = [](const model::Resources& r) {
      return r.requests.getOrZero(model::kMemory).bytes();
    };
    bar.segments.push_back({"overhead", outline.overhead});
    bar.segments.push_back({"helpers", memoryOf(explanation.totals) - memoryOf(vm->compute())});
  } else if (outline.request) {
    // Kata's overhead is not beside the guest: it widens the cgroup, and the guest may take all of it.
    bar.segments.push_back({"room", *outline.request - outline.guest});
  }
  return {std::move(bar)};
}

void addUnreadable(Page& page, std::span<const Unreadable> unreadable) {
  std::vector<std::string> notes;
  for (const auto& [source, message] : unreadable)
    notes.push_back(source.file ? fmt::format("{}: {}", describe(source), message) : message);
  page.addNotes("Unreadable, and missing from this report", notes, Tone::Bad);
}

ExplainPage::ExplainPage(std::string_view toolVersion)
    : page_("explain", "What pod will each VM get, and why?", toolVersion) {
  using enum Column::Kind;
  const std::vector<Column> columns{{"Name", Name},      {"Namespace", Choice}, {"vCPUs", Number},
                                    {"Guest", Number},   {"Request", Number},   {"Limit", Number},
                                    {"Memory", Amounts}, {"Overhead", Amounts}};
  page_.beginTable("Workloads", columns, "No VM or Kata pod was found.");
}

void ExplainPage::add(const Explanation& explanation, bool inTotal) {
  const model::Workload& workload = *explanation.workload;
  assumptions_.add(explanation.assumptions);
  Row row{.cells = {nameCell(explanation), {workload.meta.ref.ns}},
          .weight = inTotal ? workload.replicas : 0,
          .detail = detailOf(explanation)};
  if (explanation.vm) row.detail.facts.push_back({"KubeVirt", explanation.release});
  if (workload.meta.source.file) row.detail.facts.push_back({"Source", describe(workload.meta.source)});

  if (explanation.refused()) {
    const sizing::Refusal& refusal = explanation.vm->refusals.front();
    row.cells.push_back(
        {.text = fmt::format("{}: {}", labelOf(refusal), refusal.message), .tone = Tone::Bad});
    ++refused_;
  } else {
    const Outline outline = outlineOf(explanation);
    row.cells.insert(row.cells.end(),
                     {outline.remote ? Cell() : countCell(outline.vcpus),
                      outline.remote ? Cell{"remote"} : sizeCell(outline.guest),
                      sizeCell(outline.request),
                      outline.limit ? sizeCell(outline.limit) : Cell{.text = "none", .tone = Tone::Faint},
                      {.bars = memoryBars(explanation)},
                      overheadCell(explanation, outline.overhead)});
    totals_.add(outline, row.weight);
  }
  page_.addRow(row);
}

std::string ExplainPage::finish(std::span<const Unreadable> unreadable) {
  page_.addFigure("Pods", std::to_string(totals_.pods));
  page_.addFigure("Guest memory", inGibibytes(totals_.guests));
  page_.addFigure("Requested", inGibibytes(totals_.requests));
  page_.addFigure("Refused or not sized", std::to_string(refused_), refused_ > 0 ? Tone::Bad : Tone::Plain);
  addUnreadable(page_, unreadable);
  page_.addNotes("Assumed", assumptions_.list());
  return page_.render();
}

}  // namespace vmfit::report::html
