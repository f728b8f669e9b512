#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "core/manifest/encoding.h"
#include "core/manifest/piece.h"
#include "core/manifest/scanner.h"

namespace vmfit::manifest {

/// Cuts a stream into pieces while holding about one of them. A piece is a document, except that a
/// large List becomes runs of its items, followed by the List without them.
class Splitter {
 public:
  static constexpr std::size_t kRunBytes = std::size_t{128} << 10U;

  explicit Splitter(ReadBytes read, std::size_t runBytes = kRunBytes)
      : decoder_(std::move(read)), runBytes_(runBytes) {}

  /// Nothing once the stream has ended.
  std::optional<Piece> next();

 private:
  /// The document being scanned.
  struct Current {
    std::variant<YamlScanner, JsonScanner, FlowScanner> scanner;
    Piece piece;               ///< What has been scanned and not yet handed out.
    std::size_t headSize = 0;  ///< Of the text before the items.
    int headLines = 0;
    std::string head;  ///< That text, once the items are handed out apart from it.
    bool staysWhole = false;
    bool tooLarge = false;

    bool hasBrackets() const { return !std::holds_alternative<YamlScanner>(scanner); }
  };

  std::string_view unread() const { return std::string_view(buffer_).substr(position_); }
  void fill();
  bool beginDocument();
  void skipLine();
  void skipSeparator();
  void scan();
  void keep(std::string_view text);
  void cutRun();
  bool detachHead();
  void endItems();
  void endDocument();
  void refuse(Error error) { ready_.push_back({.refusal = std::move(error)}); }

  Decoder decoder_;
  std::size_t runBytes_;
  std::string buffer_;
  std::size_t position_ = 0;
  int line_ = 1;
  bool atEnd_ = false;
  std::optional<Current> current_;
  std::deque<Piece> ready_;
};

}  // namespace vmfit::manifest
