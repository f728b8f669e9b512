#include <algorithm>
#include <string>

#include "core/manifest/builder.h"
#include "core/manifest/scalar.h"
#include "core/manifest/yaml_parsers.h"

namespace vmfit::manifest {
namespace {

using Type = Value::Type;

bool isPrintableAscii(std::string_view text) {
  // Blocks of a fixed size, with no early exit, are what the compiler vectorises.
  constexpr std::size_t kBlock = 32;
  unsigned char unusual = 0;
  const auto look = [&](char c) { unusual |= static_cast<unsigned char>((c < ' ' || c > '~') && c != '\n'); };
  for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
    for (std::size_t i = 0; i < kBlock; ++i) look(text[i]);
  }
  std::ranges::for_each(text, look);
  return unusual == 0;
}

std::size_t leadingSpaces(std::string_view text) {
  return std::min(text.find_first_not_of(' '), text.size());
}

bool startsEntry(std::string_view text) { return text == "-" || text.starts_with("- "); }

bool startsPlain(std::string_view text) {
  if (text.empty() || text.starts_with("...")) return false;
  const char c = text.front();
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '.' && c <= '9') || c == '_' || c == '$' ||
         (text.starts_with("--") && !text.starts_with("---"));
}

/// The plain scalar at the start of a line's rest: up to a colon that ends a key, a comment, or the end.
std::string_view plainAtStart(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size() && text[size] != ':' && text[size] != ' ') ++size;  // Most are one word.
  for (std::size_t i = size; i < text.size(); ++i) {
    if (text[i] == ':' && (i + 1 == text.size() || text[i + 1] == ' ')) break;
    if (text[i] == '#' && i > size) break;
    if (text[i] != ' ') size = i + 1;
  }
  return text.substr(0, size);
}

/// Each `read` starts at `rest_`, ends on the next line that has content, and is false to decline.
class SimpleReader {
 public:
  SimpleReader(std::string_view text, const ParseOptions& options)
      : builder_(options, text.size()), unread_(builder_.adopt(text)), line_(options.firstLine - 1) {}

  std::optional<Document> run() && {
    nextLine();
    if (!readBlock() || column_ != 0) return std::nullopt;
    return std::move(builder_).finish();
  }

 private:
  std::string_view peekLine() const { return unread_.substr(0, unread_.find('\n')); }

  void dropLine(std::string_view line) {
    unread_.remove_prefix(line.size() + 1);
    ++line_;
  }

  /// Passes `size` characters and the spaces after them.
  void skip(std::size_t size) {
    size += leadingSpaces(rest_.substr(size));
    rest_.remove_prefix(size);
    column_ += size;
  }

  bool lineIsDone() const { return rest_.empty() || rest_.front() == '#'; }

  void nextLine() {
    while (!unread_.empty()) {
      rest_ = peekLine();
      dropLine(rest_);
      column_ = 1;
      skip(0);
      if (!lineIsDone()) return;
    }
    rest_ = {};
    column_ = 0;
  }

  /// Passes a value of this size, which nothing but a comment may follow.
  bool endLine(std::size_t size) {
    if (size < rest_.size() && rest_[size] != ' ') return false;
    skip(size);
    if (!lineIsDone()) return false;
    nextLine();
    return true;
  }

  /// Empty if there is none.
  std::string_view keyHere() const {
    constexpr std::size_t kLongestKey = 1000;  // libyaml gives up at 1024
    const auto key = startsPlain(rest_) ? plainAtStart(rest_) : std::string_view();
    return key.size() < kLongestKey && rest_.substr(key.size()).starts_with(':') ? key : std::string_view();
  }

  bool readBlock() { return startsEntry(rest_) ? readList() : readMap(); }

  bool readKey(std::string_view written) {
    if (isPlainlyText(written)) return builder_.key(written, line_);
    const auto key = resolvePlain(written, storage_);
    return key && key->type != Type::Null && builder_.key(key->text, line_);
  }

  bool readMap() {
    const std::size_t column = column_;
    if (!builder_.open(Type::Map, line_)) return false;
    do {
      const auto written = keyHere();
      if (!readKey(written)) return false;
      skip(written.size() + 1);
      if (!(lineIsDone() ? readBelow(column, true) : readInline(column))) return false;
    } while (column_ == column);
    builder_.close();
    return column_ < column;
  }

  bool readList() {
    const std::size_t column = column_;
    if (!builder_.open(Type::List, line_)) return false;
    while (column_ == column && startsEntry(rest_)) {
      skip(1);
      if (!readItem(column)) return false;
    }
    builder_.close();
    return column_ <= column;
  }

  bool readItem(std::size_t parent) {
    if (lineIsDone()) return readBelow(parent, false);
    return startsEntry(rest_) || !keyHere().empty() ? readBlock() : readInline(parent);
  }

  bool readBelow(std::size_t parent, bool parentIsMap) {
    const int line = line_;
    nextLine();
    if (column_ > parent || (column_ == parent && parentIsMap && startsEntry(rest_))) return readBlock();
    return builder_.scalar(Type::Null, "", line);
  }

  bool readInline(std::size_t parent) {
    if (startsPlain(rest_)) {
      const auto written = plainAtStart(rest_);
      const auto scalar = resolvePlain(written, storage_);
      return scalar && builder_.scalar(scalar->type, scalar->text, line_) && endLine(written.size());
    }
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const auto end = rest_.find(rest_.front(), 1);
      if (end == std::string_view::npos) return false;
      const auto text = rest_.substr(1, end - 1);
      if (rest_.starts_with('"') && text.find('\\') != std::string_view::npos) return false;
      return builder_.scalar(Type::String, text, line_) && endLine(end + 1);
    }
    if (rest_ == "{}" || rest_ == "[]") {
      if (!builder_.open(rest_ == "{}" ? Type::Map : Type::List, line_)) return false;
      builder_.close();
      return endLine(2);
    }
    return (rest_ == "|" || rest_ == "|-") && readLiteral(parent);
  }

  bool readLiteral(std::size_t parent) {
    const int start = line_;
    const std::size_t indent = leadingSpaces(peekLine());
    if (indent < parent || indent == peekLine().size()) return false;
    storage_.clear();
    while (!unread_.empty()) {
      const auto line = peekLine();
      if (leadingSpaces(line) < std::min(indent, line.size())) break;
      storage_.append(line.substr(std::min(indent, line.size()))).push_back('\n');
      dropLine(line);
    }
    storage_.resize(storage_.find_last_not_of('\n') + (rest_ == "|" ? 2 : 1));
    nextLine();
    return builder_.scalar(Type::String, storage_, start);
  }

  Builder builder_;
  std::string_view unread_;  ///< Whole lines, after the current one.
  std::string_view rest_;    ///< Of the current line.
  std::size_t column_ = 0;   ///< Of `rest_`, from 1; 0 at the end of the text.
  int line_;
  std::string storage_;
};

}  // namespace

std::optional<Document> parseSimpleYaml(std::string_view text, const ParseOptions& options) {
  if (!text.ends_with('\n') || !isPrintableAscii(text)) return std::nullopt;
  return SimpleReader(text, options).run();
}

}  // namespace vmfit::manifest
