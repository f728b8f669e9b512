#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vmfit::render {

enum class Tone : std::uint8_t { Plain, Strong, Faint, Good, Warning, Bad };

/// Where text is going. The default suits a pipe: no colour, and one line for each thing.
struct Terminal {
  bool colour = false;
  std::size_t width = 0;  ///< Zero does not wrap.

  /// Makes the text printable too.
  std::string paint(Tone tone, std::string_view text) const;
  /// `lead`, then the text wrapped so that later lines start under its first word, then a line break.
  std::string paragraph(std::string_view lead, std::string_view text, Tone leadTone = Tone::Plain) const;
  /// A paragraph in one tone, whose first `lead` bytes are its lead. It is not wrapped into too little room.
  std::string wrapped(Tone tone, std::string_view line, std::size_t lead = 0) const;
  /// Phrases, none of which is broken. Lines are filled from the last, so a long path stands alone.
  std::string heading(std::span<const std::pair<Tone, std::string>> phrases) const;
};

/// Columns that are as wide as their widest cell. A sentence at the end of a row wraps under itself.
class Table {
 public:
  enum class Align : std::uint8_t { Left, Right };
  struct Column {
    std::string title;
    Align align = Align::Left;
  };
  struct Row {
    std::string cells;  ///< Printable, and so free to be joined by tabs: a fleet has many rows.
    Tone tone;
  };

  explicit Table(std::vector<Column> columns);

  /// The last cell of a short row runs on across the remaining columns.
  void add(std::vector<std::string> cells, Tone tone = Tone::Plain);
  bool empty() const { return rows_.size() == 1; }
  /// Cuts the middle out of a column's cells, as far as it takes to fit. Generated names differ at their
  /// ends.
  void shorten(std::size_t column, const Terminal& terminal);
  std::string render(const Terminal& terminal) const;
  const std::vector<Column>& columns() const { return columns_; }
  /// The first holds the titles.
  const std::vector<Row>& rows() const { return rows_; }

 private:
  std::vector<Column> columns_;
  std::vector<std::size_t> widths_;
  std::vector<Row> rows_;
};

}  // namespace vmfit::render
