#include "query/explain/html.h"

#include "core/base/text.h"
#include "query/explain/text.h"
#include "query/render/brief.h"
#include "query/render/list_writer.h"

namespace vmfit::explain {
namespace {

render::html::Cell nameCell(const Explanation& explanation) {
  const api::Workload& workload = *explanation.workload;
  render::html::Cell name{.text = workload.meta.ref.name, .note = workload.meta.ref.kind};
  if (workload.replicas != 1) name.note += fmt::format(" ×{}", workload.replicas);
  if (explanation.drifts()) {
    name.note += ", pod differs";
    name.tone = render::Tone::Warning;
  }
  return name;
}

render::html::Cell overheadCell(const Explanation& explanation, Bytes overhead) {
  render::html::Cell shown = render::html::sizeCell(overhead);
  // Kata's terms make up its guest.
  if (!explanation.vm) return shown;
  render::html::Bar& bar = shown.bars.emplace_back();
  for (const sizing::Term& term : explanation.vm->terms) bar.segments.push_back({term.name, term.bytes});
  return shown;
}

}  // namespace

std::vector<render::html::Bar> memoryBars(const Explanation& explanation) {
  if (explanation.refused()) return {};
  const Outline outline = outlineOf(explanation);
  if (outline.remote) return {};
  render::html::Bar bar{.segments = {{"guest", outline.guest}}, .limit = outline.limit};
  if (const auto& vm = explanation.vm) {
    const auto memoryOf = [](const api::Resources& r) { return r.requests.getOrZero(api::kMemory).bytes(); };
    bar.segments.push_back({"overhead", outline.overhead});
    bar.segments.push_back({"helpers", memoryOf(explanation.totals) - memoryOf(vm->compute())});
  } else if (outline.request) {
    // Kata's overhead is not beside the guest: it widens the cgroup, and the guest may take all of it.
    bar.segments.push_back({"room", *outline.request - outline.guest});
  }
  return {std::move(bar)};
}

void addUnreadable(render::html::Page& page, std::span<const render::Unreadable> unreadable) {
  std::vector<std::string> notes;
  for (const auto& [source, message] : unreadable)
    notes.push_back(source.file ? fmt::format("{}: {}", render::describe(source), message) : message);
  page.addNotes("Unreadable, and missing from this report", notes, render::Tone::Bad);
}

ExplainPage::ExplainPage(std::string_view toolVersion)
    : page_("explain", "What pod will each VM get, and why?", toolVersion) {
  using enum render::html::Column::Kind;
  const std::vector<render::html::Column> columns{
      {"Name", Name},      {"Namespace", Choice}, {"vCPUs", Number},   {"Guest", Number},
      {"Request", Number}, {"Limit", Number},     {"Memory", Amounts}, {"Overhead", Amounts}};
  page_.beginTable("Workloads", columns, "No VM or Kata pod was found.");
}

void ExplainPage::add(const Explanation& explanation, bool inTotal) {
  const api::Workload& workload = *explanation.workload;
  assumptions_.add(explanation.assumptions);
  render::html::Row row{.cells = {nameCell(explanation), {workload.meta.ref.ns}},
                        .weight = inTotal ? workload.replicas : 0,
                        .detail = detailOf(explanation)};
  if (explanation.vm) row.detail.facts.push_back({"KubeVirt", explanation.release});
  if (workload.meta.source.file)
    row.detail.facts.push_back({"Source", render::describe(workload.meta.source)});

  if (explanation.refused()) {
    const sizing::Refusal& refusal = explanation.vm->refusals.front();
    row.cells.push_back(
        {.text = fmt::format("{}: {}", labelOf(refusal), refusal.message), .tone = render::Tone::Bad});
    ++refused_;
  } else {
    const Outline outline = outlineOf(explanation);
    row.cells.insert(row.cells.end(),
                     {outline.remote ? render::html::Cell() : render::html::countCell(outline.vcpus),
                      outline.remote ? render::html::Cell{"remote"} : render::html::sizeCell(outline.guest),
                      render::html::sizeCell(outline.request),
                      outline.limit ? render::html::sizeCell(outline.limit)
                                    : render::html::Cell{.text = "none", .tone = render::Tone::Faint},
                      {.bars = memoryBars(explanation)},
                      overheadCell(explanation, outline.overhead)});
    totals_.add(outline, row.weight);
  }
  page_.addRow(row);
}

std::string ExplainPage::finish(std::span<const render::Unreadable> unreadable) {
  page_.addFigure("Pods", std::to_string(totals_.pods));
  page_.addFigure("Guest memory", render::inGibibytes(totals_.guests));
  page_.addFigure("Requested", render::inGibibytes(totals_.requests));
  page_.addFigure("Refused or not sized", std::to_string(refused_),
                  refused_ > 0 ? render::Tone::Bad : render::Tone::Plain);
  addUnreadable(page_, unreadable);
  page_.addNotes("Assumed", assumptions_.list());
  return page_.render();
}

}  // namespace vmfit::explain
