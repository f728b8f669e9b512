#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace vmfit::render {

/// One line of RFC 4180 CSV: `CsvRow().text(name).number(bytes).line()`.
class CsvRow {
 public:
  /// Printable, and with an apostrophe before what a spreadsheet would run as a formula.
  CsvRow& text(std::string_view cell);
  /// Empty where there is none.
  CsvRow& number(std::optional<std::int64_t> cell);

  std::string line() const { return cells_ + '\n'; }

 private:
  CsvRow& append(std::string_view cell);

  std::string cells_;
  bool empty_ = true;
};

}  // namespace vmfit::render
