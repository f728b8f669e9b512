#include "core/base/text.h"

#include <array>

#include "query/render/assumptions.h"
#include "query/why/output.h"

namespace vmfit::why {
namespace {

using api::Breakdown;

/// libvirt's errors quote QEMU's whole log.
constexpr std::size_t kLongestQuote = 400;

struct Tenses {
  std::string_view present;
  std::string_view past;
  std::string_view future;
};

const Tenses& tensesOf(Problem problem) {
  static constexpr auto kTenses =
      std::to_array<Tenses>({{"Died", "Died", "May die"},
                             {"Lost a helper", "Lost a helper", "May lose a helper"},
                             {"Does not start", "Did not start at first", "May not start"},
                             {"Does not migrate", "Did not migrate at first", "May not migrate"},
                             {"Is not resized", "Was not resized in place", "May not resize"},
                             {"Cannot hotplug", "Could not hotplug", "May not hotplug"},
                             {"Cannot import a disk", "Could not import a disk", "May not import a disk"}});
  return kTenses.at(static_cast<std::size_t>(problem));
}

std::string shortened(std::string_view text) {
  if (text.size() <= kLongestQuote) return std::string(text);
  // The end says what failed. Neither cut may split a character.
  const auto boundary = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U) --at;
    return at;
  };
  return fmt::format("{} [...] {}", text.substr(0, boundary(kLongestQuote / 4)),
                     text.substr(boundary(text.size() - kLongestQuote * 3 / 4)));
}

std::string whenAndHowOften(std::optional<Timestamp> time, std::int64_t count) {
  if (count <= 1) return time ? formatTimestamp(*time) : "";
  return fmt::format("{} times{}", count, time ? ", last " + formatTimestamp(*time) : "");
}

std::string wholeMebibytes(Bytes bytes) { return fmt::format("{}Mi", (bytes + 512_Ki) / 1_Mi); }

std::string breakdownTable(const api::Kill& kill, const render::Terminal& terminal) {
  std::vector<render::Table::Column> columns{{"  MEMORY BEFORE THE KILL"}};
  std::vector<Breakdown> samples;
  for (const auto& sample : {kill.earlierSample, kill.lastSample}) {
    if (!sample) continue;
    columns.push_back({roughly(sample->age), render::Table::Align::Right});
    samples.push_back(sample->use);
  }
  if (samples.empty()) return {};

  render::Table table(std::move(columns));
  const auto row = [&](const std::string& name, const auto& sizeOf, render::Tone tone = render::Tone::Plain) {
    std::vector<std::string> cells{"  " + name};
    for (const Breakdown& sample : samples) cells.push_back(wholeMebibytes(std::invoke(sizeOf, sample)));
    table.add(std::move(cells), tone);
  };
  row(kill.guest ? fmt::format("guest, resident of {}", *kill.guest) : "guest, resident", &Breakdown::guest);
  row("QEMU and other heaps", &Breakdown::anonymous);
  row("tmpfs", &Breakdown::tmpfs);
  row("page tables", &Breakdown::pageTables);
  row("other kernel memory", &Breakdown::kernel);
  row("together", [](const Breakdown& use) { return use.guest + use.besideGuest(); }, render::Tone::Strong);
  if (!samples.back().helpers.isZero()) row("helper containers, besides", &Breakdown::helpers);
  if (!samples.back().hugepages.isZero()) row("hugepages, outside the limit", &Breakdown::hugepages);
  return '\n' + table.render(terminal) + '\n';
}

std::string_view answerOf(Helps helps) {
  constexpr std::array kAnswers{"would help", "would not help", "would only put it off", "may help"};
  return kAnswers.at(static_cast<std::size_t>(helps));
}

std::string heading(const Cause& cause, std::string_view title, render::Tone tone,
                    const render::Terminal& terminal) {
  const std::string when = whenAndHowOften(cause.time, cause.count);
  return fmt::format("\n{}{} {}\n", terminal.paint(tone, title), when.empty() ? "" : ": " + when,
                     terminal.paint(render::Tone::Faint, fmt::format("[{}]", cause.id)));
}

std::string causeText(const Cause& cause, const render::Terminal& terminal) {
  const Tenses& tenses = tensesOf(cause.problem);
  std::string out = heading(cause, cause.over ? tenses.past : tenses.present,
                            cause.over ? render::Tone::Warning : render::Tone::Bad, terminal);
  out += terminal.paragraph("  ", cause.message);
  if (cause.kill && cause.problem == Problem::OomKill) out += breakdownTable(*cause.kill, terminal);
  if (!cause.filling.empty())
    out += terminal.paragraph("  filled by:   ", cause.filling, render::Tone::Strong);
  if (!cause.moreMemory.because.empty()) {
    out += terminal.paragraph(
        "  more memory: ", fmt::format("{}: {}", answerOf(cause.moreMemory.helps), cause.moreMemory.because),
        render::Tone::Strong);
  }
  out += terminal.paragraph("  fix:         ", cause.fix, render::Tone::Good);
  const std::string quote = cause.quote.empty() ? "" : ": " + shortened(cause.quote);
  return out + terminal.paragraph("  from:        ", cause.source + quote, render::Tone::Faint);
}

std::string inventoryText(const Diagnosis& diagnosis, std::span<const std::string> forbidden,
                          const render::Terminal& terminal) {
  std::vector<std::string> found;
  std::vector<std::string> missing;
  for (const auto& [kind, count] : diagnosis.lookedAt) {
    const std::string_view noun =
        kind == "VirtualMachineInstanceMigration" ? "migration" : std::string_view(kind);
    if (count > 0) {
      found.push_back(counted(static_cast<std::int64_t>(count), noun));
    } else if (std::ranges::count(forbidden, kind) == 0) {
      missing.emplace_back(noun);
    }
  }
  if (diagnosis.checked) found.emplace_back("what check says of its spec");
  std::string out =
      terminal.paragraph("Looked at: ", found.empty() ? "nothing" : joined(found), render::Tone::Faint);
  if (diagnosis.causes.empty() && !missing.empty())
    out += terminal.paragraph("Found no:  ", joined(missing), render::Tone::Faint);
  if (!forbidden.empty())
    out += terminal.paragraph("Not allowed to read: ", joined(forbidden), render::Tone::Warning);
  render::Assumptions assumptions;
  assumptions.add(diagnosis.assumptions);
  return out + assumptions.render(terminal);
}

}  // namespace

std::string whyText(const Diagnosis& diagnosis, std::span<const std::string> forbidden,
                    const render::Terminal& terminal) {
  std::string out = terminal.paint(render::Tone::Strong, render::describe(diagnosis.subject));
  out += diagnosis.state.empty() ? "\n" : fmt::format(" ({})\n", printable(diagnosis.state));
  for (const Cause& cause : diagnosis.causes) out += causeText(cause, terminal);
  if (diagnosis.causes.empty()) {
    out += '\n' + terminal.paragraph("",
                                     "Found no sign that it was killed, or kept from starting, migrating or "
                                     "resizing, over its size. Events are usually kept for an hour.");
  }
  for (const Cause& risk : diagnosis.risks) {
    Cause timeless = risk;
    timeless.time.reset();
    out += heading(timeless, tensesOf(risk.problem).future, render::Tone::Warning, terminal);
    out +=
        terminal.paragraph("  ", risk.message) + terminal.paragraph("  fix: ", risk.fix, render::Tone::Good);
  }
  if (!diagnosis.otherWarnings.empty())
    out += '\n' + terminal.paint(render::Tone::Strong, "Other warnings") + '\n';
  for (const Report& warning : diagnosis.otherWarnings) {
    out += terminal.paragraph("  - ",
                              fmt::format("{} of {} {}: {}", shortened(warning.reason), warning.about.kind,
                                          warning.about.name, shortened(warning.message)));
  }
  return out + '\n' + inventoryText(diagnosis, forbidden, terminal);
}

}  // namespace vmfit::why
