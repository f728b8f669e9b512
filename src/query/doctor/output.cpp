#include "query/doctor/output.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::doctor {
namespace {

std::string installedText(const Report::Installed& installed, const render::Terminal& terminal) {
  const std::string parts = installed.switchedOn.empty() ? "the webhook alone" : joined(installed.switchedOn);
  return terminal.wrapped(render::Tone::Strong,
                          fmt::format("vmfit {} in {}, with {}", installed.version, installed.ns, parts)) +
         '\n';
}

std::string passedText(const Report& report, const render::Terminal& terminal) {
  std::string out;
  for (const CheckResult& result : report.results) {
    if (result.status == Status::Ok)
      out += terminal.paragraph(fmt::format("ok  {:21}", result.id), result.message, render::Tone::Good);
  }
  return out.empty() ? out : out + '\n';
}

/// Checks that say the same, as all do that one refusal has stopped, share a paragraph.
std::string problemsText(const Report& report, Status status, render::Tone tone,
                         const render::Terminal& terminal) {
  std::vector<std::pair<const CheckResult*, std::vector<std::string>>> groups;
  for (const CheckResult& result : report.results) {
    if (result.status != status) continue;
    auto group =
        std::ranges::find_if(groups, [&](const auto& each) { return each.first->message == result.message; });
    if (group == groups.end()) group = groups.insert(group, {&result, {}});
    if (std::ranges::count(group->second, result.id) == 0) group->second.emplace_back(result.id);
  }
  std::string out;
  for (const auto& [result, ids] : groups) {
    out += terminal.paragraph(fmt::format("{}: ", nameOf(status)), joined(ids), tone);
    out += terminal.paragraph("  ", result->message) +
           terminal.paragraph("  fix: ", result->fix, render::Tone::Good) + '\n';
  }
  return out;
}

std::string totalsText(const Report& report, const render::Terminal& terminal) {
  std::vector<std::string> found;
  for (const Status status : {Status::Error, Status::Warning}) {
    if (report.count(status) > 0) found.push_back(counted(report.count(status), nameOf(status)));
  }
  if (report.count(Status::Unknown) > 0)
    found.push_back(counted(report.count(Status::Unknown), "check") + " could not be made");
  std::string line = found.empty() ? "The cluster can do all that is switched on." : joined(found) + '.';
  if (const std::int64_t skipped = report.count(Status::Skipped); skipped > 0)
    line += fmt::format(" {} did not apply.", counted(skipped, "check"));
  return terminal.wrapped(found.empty() ? render::Tone::Good : render::Tone::Strong, line);
}

}  // namespace

std::string doctorText(const Report& report, const render::Terminal& terminal) {
  return (report.installed ? installedText(*report.installed, terminal) : "") + passedText(report, terminal) +
         problemsText(report, Status::Unknown, render::Tone::Strong, terminal) +
         problemsText(report, Status::Warning, render::Tone::Warning, terminal) +
         problemsText(report, Status::Error, render::Tone::Bad, terminal) + totalsText(report, terminal);
}

std::string doctorData(const Report& report, render::ListWriter::Format format) {
  std::string json;
  manifest::JsonWriter out(json, manifest::JsonWriter::Style::Indented);
  render::beginDocument(out, "Checkup").key("checks").beginArray();
  for (const CheckResult& result : report.results) {
    out.beginObject().member("id", result.id).member("status", nameOf(result.status));
    out.member("message", result.message);
    out.member("fix", result.fix.empty() ? std::nullopt : std::optional(result.fix));
    render::writeStrings(out, "objects", result.objects);
    out.endObject();
  }
  out.endArray().key("installation");
  if (const auto& installed = report.installed) {
    out.beginObject().member("version", installed->version).member("namespace", installed->ns);
    render::writeStrings(out, "switchedOn", installed->switchedOn);
    out.endObject();
  } else {
    out.null();
  }
  out.endObject();
  return render::inFormat(json, format);
}

}  // namespace vmfit::doctor
