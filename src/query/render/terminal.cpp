#include "query/render/terminal.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"

namespace vmfit::render {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowest = 16;

bool startsCharacter(char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80U; }

/// Code points, which is right for all that Kubernetes allows in a name.
std::size_t widthOf(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, startsCharacter));
}

std::string withoutMiddle(std::string_view text, std::size_t width) {
  const std::size_t whole = widthOf(text);
  if (whole <= width) return std::string(text);
  std::string out;
  std::size_t seen = 0;
  for (const char c : text) {
    if (startsCharacter(c) && ++seen == width / 2 + 1) out += "…";
    if (seen <= width / 2 || whole - seen < (width - 1) / 2) out += c;
  }
  return out;
}

}  // namespace

std::string Terminal::paint(Tone tone, std::string_view text) const {
  constexpr std::array kCodes{"", "1", "2", "32", "1;33", "1;31"};
  if (!colour || tone == Tone::Plain) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(tone)), printable(text));
}

std::string Terminal::paragraph(std::string_view lead, std::string_view text, Tone leadTone) const {
  const std::string safe = printable(text);
  std::string out = paint(leadTone, lead);
  if (width == 0) return out + safe + '\n';

  const std::size_t indent = widthOf(lead);
  std::size_t column = indent;
  for (std::string_view rest = safe; !rest.empty();) {
    const auto word = takeUntil(rest, ' ');
    if (column > indent && column + 1 + widthOf(word) > width) {
      out.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      out += ' ';
      ++column;
    }
    out += word;
    column += widthOf(word);
  }
  return out + '\n';
}

std::string Terminal::wrapped(Tone tone, std::string_view line, std::size_t lead) const {
  if (widthOf(line) <= width || widthOf(line.substr(0, lead)) + kNarrowest > width)
    return paint(tone, line) + '\n';
  const std::string lines = Terminal{.width = width}.paragraph(line.substr(0, lead), line.substr(lead));
  std::string out;
  for (std::string_view rest = lines; !rest.empty();) out += paint(tone, takeUntil(rest, '\n')) + '\n';
  return out;
}

std::string Terminal::heading(std::span<const std::pair<Tone, std::string>> phrases) const {
  std::string out;
  std::size_t taken = 0;
  for (std::size_t i = phrases.size(); i-- > 0;) {
    const auto& [tone, phrase] = phrases[i];
    const std::size_t length = widthOf(printable(phrase));
    const bool endsLine = out.empty() || (width > 0 && taken + 1 + length > width);
    taken = endsLine ? length : taken + 1 + length;
    out.insert(0, paint(tone, phrase) + (endsLine ? '\n' : ' '));
  }
  return out;
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), widths_(columns_.size()) {
  std::vector<std::string> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back(column.title);
  add(std::move(titles), Tone::Faint);
}

void Table::add(std::vector<std::string> cells, Tone tone) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i] = printable(cells[i]);
    const bool runsOn = i + 1 == cells.size() && cells.size() < columns_.size();
    if (!runsOn) widths_[i] = std::max(widths_[i], widthOf(cells[i]));
  }
  rows_.push_back({joined(cells, "\t"), tone});
}

void Table::shorten(std::size_t column, const Terminal& terminal) {
  const std::size_t others =
      std::accumulate(widths_.begin(), widths_.end(), kGap * (widths_.size() - 1)) - widths_[column];
  const std::size_t room = std::max(terminal.width, others + kNarrowest) - others;
  if (terminal.width == 0 || widths_[column] <= room) return;
  widths_[column] = room;
  for (Row& row : rows_) {
    std::string_view rest = row.cells;
    for (std::size_t i = 0; i < column; ++i) takeUntil(rest, '\t');
    const std::size_t start = row.cells.size() - rest.size();
    if (const auto cell = takeUntil(rest, '\t'); !rest.empty())
      row.cells.replace(start, cell.size(), withoutMiddle(cell, room));
  }
}

std::string Table::render(const Terminal& terminal) const {
  std::string out;
  for (const Row& row : rows_) {
    std::string line;
    std::size_t lastCell = 0;
    std::string_view rest = row.cells;
    for (std::size_t i = 0; !rest.empty(); ++i) {
      const bool runsOn = rest.find('\t') == std::string_view::npos && i + 1 < columns_.size();
      const auto cell = takeUntil(rest, '\t');
      const std::size_t padding = runsOn ? 0 : widths_[i] - widthOf(cell);
      const bool right = columns_[i].align == Align::Right;
      lastCell = line.append(right ? padding : 0, ' ').size();
      line.append(cell).append((right ? 0 : padding) + kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += terminal.wrapped(row.tone, line, std::min(lastCell, line.size()));
  }
  return out;
}

}  // namespace vmfit::render
