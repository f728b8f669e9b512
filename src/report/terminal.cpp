#include "report/terminal.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "units/text.h"

namespace vmfit::report {
namespace {

/// Code points, which is right for all that Kubernetes allows in a name.
std::size_t widthOf(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80U; }));
}

std::string_view takeUntil(std::string_view& text, char separator) {
  const auto part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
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

std::string Table::render(const Terminal& terminal) const {
  std::string out;
  for (const Row& row : rows_) {
    std::string line;
    std::string_view rest = row.cells;
    for (std::size_t i = 0; !rest.empty(); ++i) {
      const bool runsOn = rest.find('\t') == std::string_view::npos && i + 1 < columns_.size();
      const auto cell = takeUntil(rest, '\t');
      const std::size_t padding = runsOn ? 0 : widths_[i] - widthOf(cell);
      const bool right = columns_[i].align == Align::Right;
      line.append(right ? padding : 0, ' ').append(cell).append((right ? 0 : padding) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += terminal.paint(row.tone, line) + '\n';
  }
  return out;
}

}  // namespace vmfit::report
