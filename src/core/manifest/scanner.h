#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Scanners find where a document ends, and where the entries of its top-level `items` begin, without
// parsing it. That is the only part of reading that cannot be shared among cores.

namespace vmfit::manifest {

/// Unless the input has ended, a scanner leaves up to this much for its next call.
constexpr std::size_t kLookahead = 256;
constexpr std::string_view kUtf8Bom = "\xef\xbb\xbf";

enum class Mark : std::uint8_t { None, FirstItem, NextItem, EndOfItems, EndOfDocument };
enum class Place : std::uint8_t { BeforeItems, AfterKey, InItems, AfterItems };

/// The text that a scanner has passed, and what it stopped at.
struct Step {
  std::size_t size = 0;
  int lines = 0;
  Mark mark = Mark::None;
};

/// Whether a line starts with `---`.
bool isSeparator(std::string_view line);

/// Stops at the starts of lines.
class YamlScanner {
 public:
  Step scan(std::string_view text, bool atEnd);

 private:
  Mark classify(std::string_view line);

  Place place_ = Place::BeforeItems;
  bool atLineStart_ = true;
  std::size_t itemIndent_ = 0;
};

/// Stops after the `[` and the commas of `items`, before its `]`, and after the document's last bracket.
/// A document whose brackets do not match ends where a line starts the next one.
class JsonScanner {
 public:
  Step scan(std::string_view text, bool atEnd);

 private:
  Mark pass(std::string_view rest);
  void passInString(char c);
  bool startsNextDocument(std::string_view line) const;

  Place place_ = Place::BeforeItems;
  std::size_t depth_ = 0;
  std::uint64_t arrays_ = 0;  ///< One bit for each open bracket, the innermost lowest: set for `[`.
  char previous_ = 0;         ///< The last character outside strings that is not white space.
  bool inString_ = false;
  bool escaped_ = false;
  bool isFlowYaml_ = false;  ///< Comments and single quotes may hide brackets, so counting them has stopped.
};

/// For a document in YAML's flow style, such as `kubectl get -o kyaml` prints. It stops within `items` as
/// JsonScanner does, and the document ends at a separator.
class FlowScanner {
 public:
  Step scan(std::string_view text, bool atEnd);

 private:
  /// A property is an anchor, an alias or a tag.
  enum class Token : std::uint8_t { None, Plain, Property, Comment, SingleQuoted, DoubleQuoted, Escape };

  bool continuesToken(std::string_view rest);
  Mark beginToken(std::string_view rest);

  Place place_ = Place::BeforeItems;
  Token token_ = Token::None;
  std::size_t depth_ = 0;
  bool afterSpace_ = false;
};

}  // namespace vmfit::manifest
