#include "query/render/csv.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/text.h"

namespace vmfit::render {
namespace {

bool startsFormula(std::string_view text) {
  // Spreadsheets in East Asian locales take the full-width signs too.
  constexpr std::array kSigns{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(kSigns, [&](const char* sign) { return text.starts_with(sign); });
}

}  // namespace

CsvRow& CsvRow::text(std::string_view cell) {
  const std::string safe = printable(cell);
  std::string out;
  for (std::size_t i = 0; i < safe.size(); ++i) {
    // Where the list separator is a semicolon, a spreadsheet starts a cell after each.
    if ((i == 0 || safe[i - 1] == ';') && startsFormula(std::string_view(safe).substr(i))) out += '\'';
    out.append(safe[i] == '"' ? 2 : 1, safe[i]);
  }
  return append(out.find_first_of(",;\"") == std::string::npos ? out : '"' + out + '"');
}

CsvRow& CsvRow::number(std::optional<std::int64_t> cell) { return append(cell ? std::to_string(*cell) : ""); }

CsvRow& CsvRow::append(std::string_view cell) {
  if (!std::exchange(empty_, false)) cells_ += ',';
  cells_ += cell;
  return *this;
}

}  // namespace vmfit::render
