#include "query/render/markdown.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace vmfit::render {
namespace {

bool isAsciiLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool isAsciiDigit(char c) { return c >= '0' && c <= '9'; }

/// "guest", "pod's", "page-tables" and "1.5Gi", but not "GH-1" or "www.example.org".
bool isPlainWord(std::string_view word) {
  for (std::size_t i = 0; i < word.size(); ++i) {
    if (isAsciiLetter(word[i]) || isAsciiDigit(word[i])) continue;
    if (i == 0 || i + 1 == word.size()) return false;
    const bool joinsLetters = (word[i] == '-' || word[i] == '\'') && isAsciiLetter(word[i + 1]);
    const bool joinsDigits = word[i] == '.' && isAsciiDigit(word[i - 1]) && isAsciiDigit(word[i + 1]);
    if (!joinsLetters && !joinsDigits) return false;
  }
  return true;
}

}  // namespace

std::string markdownCode(std::string_view text) {
  if (text.empty()) return {};
  std::string out = "`";
  for (const char c : printable(text)) {
    if (c == '`' || c == '|') {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      out += c;
    }
  }
  return out + '`';
}

std::string markdownText(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    std::string_view word = takeUntil(text, ' ');
    if (word.empty()) continue;
    const std::string_view opening = word.substr(0, word.starts_with('(') ? 1 : 0);
    word.remove_prefix(opening.size());
    const std::string_view core = word.substr(0, word.find_last_not_of("),.;:") + 1);
    words.push_back(isPlainWord(core) && !core.empty()
                        ? fmt::format("{}{}", opening, word)
                        : fmt::format("{}{}{}", opening, markdownCode(core.empty() ? word : core),
                                      core.empty() ? "" : word.substr(core.size())));
  }
  return joined(words, " ");
}

std::string markdownHeader(std::span<const Table::Column> columns) {
  std::vector<std::string> titles;
  std::vector<std::string> rules;
  for (const Table::Column& column : columns) {
    titles.push_back(column.title);
    rules.emplace_back(column.align == Table::Align::Right ? "--:" : "---");
  }
  return markdownRow(titles) + markdownRow(rules);
}

std::string markdownRow(std::span<const std::string> cells) {
  return fmt::format("| {} |\n", joined(cells, " | "));
}

}  // namespace vmfit::render
