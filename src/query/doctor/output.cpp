#include "query/doctor/output.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::doctor {
namespace {

std::string installedText(const Checkup::Installed& installed, const render::Terminal& terminal) {
  const std::string parts = installed.switchedOn.empty() ? "the webhook alone" : joined(installed.switchedOn);
  return terminal.wrapped(render::Tone::Strong,
                          fmt::format("vmfit {} in {}, with {}", installed.version, installed.ns, parts)) +
         '\n';
}

std::string passedText(const Checkup& checkup, const render::Terminal& terminal) {
  std::string out;
  for (const CheckResult& verdict : checkup.verdicts) {
    if (verdict.status == Status::Ok)
      out += terminal.paragraph(fmt::format("ok  {:21}", verdict.id), verdict.message, render::Tone::Good);
  }
  return out.empty() ? out : out + '\n';
}

/// Checks that say the same, as all do that one refusal has stopped, share a paragraph.
std::string problemsText(const Checkup& checkup, Status status, render::Tone tone,
                         const render::Terminal& terminal) {
  std::vector<std::pair<const CheckResult*, std::vector<std::string>>> groups;
  for (const CheckResult& verdict : checkup.verdicts) {
    if (verdict.status != status) continue;
    auto group = std::ranges::find_if(
        groups, [&](const auto& each) { return each.first->message == verdict.message; });
    if (group == groups.end()) group = groups.insert(group, {&verdict, {}});
    if (std::ranges::count(group->second, verdict.id) == 0) group->second.emplace_back(verdict.id);
  }
  std::string out;
  for (const auto& [verdict, ids] : groups) {
    out += terminal.paragraph(fmt::format("{}: ", nameOf(status)), joined(ids), tone);
    out += terminal.paragraph("  ", verdict->message) +
           terminal.paragraph("  fix: ", verdict->fix, render::Tone::Good) + '\n';
  }
  return out;
}

std::string totalsText(const Checkup& checkup, const render::Terminal& terminal) {
  std::vector<std::string> found;
  for (const Status status : {Status::Error, Status::Warning}) {
    if (checkup.count(status) > 0) found.push_back(counted(checkup.count(status), nameOf(status)));
  }
  if (checkup.count(Status::Unknown) > 0)
    found.push_back(counted(checkup.count(Status::Unknown), "check") + " could not be made");
  std::string line = found.empty() ? "The cluster can do all that is switched on." : joined(found) + '.';
  if (const std::int64_t skipped = checkup.count(Status::Skipped); skipped > 0)
    line += fmt::format(" {} did not apply.", counted(skipped, "check"));
  return terminal.wrapped(found.empty() ? render::Tone::Good : render::Tone::Strong, line);
}

}  // namespace

std::string doctorText(const Checkup& checkup, const render::Terminal& terminal) {
  return (checkup.installed ? installedText(*checkup.installed, terminal) : "") +
         passedText(checkup, terminal) +
         problemsText(checkup, Status::Unknown, render::Tone::Strong, terminal) +
         problemsText(checkup, Status::Warning, render::Tone::Warning, terminal) +
         problemsText(checkup, Status::Error, render::Tone::Bad, terminal) + totalsText(checkup, terminal);
}

std::string doctorData(const Checkup& checkup, render::ListWriter::Format format) {
  render::ListWriter list(format);
  std::string document = list.begin("Checkup", "checks");
  for (const CheckResult& verdict : checkup.verdicts) {
    std::string json;
    manifest::JsonWriter item = render::ListWriter::itemWriter(json);
    item.beginObject()
        .member("id", verdict.id)
        .member("status", nameOf(verdict.status))
        .member("message", verdict.message);
    item.member("fix", verdict.fix.empty() ? std::nullopt : std::optional(verdict.fix));
    render::writeStrings(item, "objects", verdict.objects);
    item.endObject();
    document += list.add(list.convert(std::move(json)));
  }

  std::string json;
  manifest::JsonWriter out(json, manifest::JsonWriter::Style::Indented);
  out.beginObject().key("installation");
  if (const auto& installed = checkup.installed) {
    out.beginObject().member("version", installed->version).member("namespace", installed->ns);
    render::writeStrings(out, "switchedOn", installed->switchedOn);
    out.endObject();
  } else {
    out.null();
  }
  out.endObject();
  return document + list.end(json);
}

}  // namespace vmfit::doctor
