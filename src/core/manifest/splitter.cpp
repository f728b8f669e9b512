#include "core/manifest/splitter.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace vmfit::manifest {
namespace {

using Syntax = Piece::Syntax;

/// Leaves room to count the lines of one more piece without overflow.
constexpr int kMostLines = 2'000'000'000;

bool looksLikeJson(std::string_view text) {
  text = trimmed(text);
  const auto inside = trimmed(text.substr(std::min<std::size_t>(text.size(), 1)));
  if (text.starts_with('{')) return inside.starts_with('"') || inside.starts_with('}');
  return text.starts_with('[') && (inside.starts_with('"') || inside.starts_with('{'));
}

bool looksLikeFlowYaml(std::string_view text) {
  while ((text = trimmed(text)).starts_with('#')) takeUntil(text, '\n');
  return text.starts_with('{');
}

/// Later items may name an anchor, so they have to be parsed together with it.
bool definesAnchor(const Piece& piece) {
  if (piece.syntax == Syntax::Json) return false;
  const std::string_view text = piece.text;
  for (auto at = text.find('&'); at != std::string_view::npos; at = text.find('&', at + 1)) {
    const bool startsWord =
        at == 0 || std::string_view(" \t\n[{,").find(text[at - 1]) != std::string_view::npos;
    const bool hasName = at + 1 < text.size() && text[at + 1] != '&' && text[at + 1] > ' ';
    if (startsWord && hasName) return hasYamlAnchor(text);
  }
  return false;
}

/// Closes a text that stops after an item, or in brackets after its comma.
Piece closed(Piece piece, std::string_view brackets) {
  if (piece.text.ends_with(',')) piece.text.replace(piece.text.size() - 1, 1, brackets);
  return piece;
}

/// The type of the List that `start` begins, if its items can be read without seeing the rest.
std::optional<ListType> typeOfList(const Piece& start) {
  const auto document = parse(closed(start, "]}"));
  const Value* items = document ? document->root().find("items") : nullptr;
  if (items == nullptr || items->children.empty()) return std::nullopt;
  const auto apiVersion = document->root().stringAt("apiVersion");
  const auto kind = document->root().stringAt("kind");
  const Value& first = items->children.front();
  if (!kind.empty() && !kind.ends_with("List")) return std::nullopt;
  const bool itemsNameTheirType = !first.stringAt("kind").empty() && !first.stringAt("apiVersion").empty();
  if (!itemsNameTheirType && (kind.empty() || apiVersion.empty())) return std::nullopt;
  return ListType{std::string(apiVersion), std::string(kind)};
}

}  // namespace

std::optional<Piece> Splitter::next() {
  while (ready_.empty() && (current_ || beginDocument())) scan();
  if (ready_.empty()) return std::nullopt;
  Piece piece = std::move(ready_.front());
  ready_.pop_front();
  return piece;
}

void Splitter::fill() {
  while (!atEnd_ && unread().size() <= kLookahead) {
    buffer_.erase(0, std::exchange(position_, 0));
    auto more = decoder_.appendTo(buffer_);
    if (line_ > kMostLines)
      more = fail(Error{fmt::format("the input is over the limit of {} lines", kMostLines), 0, true});
    if (!more) refuse(more.error());
    atEnd_ = !more.value_or(false);
  }
}

void Splitter::skipLine() {
  for (; !unread().empty(); fill()) {
    const auto lineEnd = buffer_.find('\n', position_);
    position_ = std::min(lineEnd, buffer_.size() - 1) + 1;
    if (lineEnd != std::string::npos) break;
  }
  ++line_;
}

void Splitter::skipSeparator() {
  const auto line = unread().substr(0, std::min(unread().find('\n'), kLookahead));
  const auto rest = trimmed(line.substr(line.find('-') + 3));
  if (!rest.empty() && !rest.starts_with('#')) refuse({"only a comment may follow --- on its line", line_});
  skipLine();
}

bool Splitter::beginDocument() {
  while (ready_.empty()) {
    fill();
    const auto start = unread().substr(0, kLookahead);
    const auto lineEnd = start.find('\n');
    if (start.empty()) break;
    if (start.starts_with(kUtf8Bom)) {
      position_ += kUtf8Bom.size();
    } else if (isSeparator(start)) {
      skipSeparator();
    } else if (lineEnd != std::string_view::npos && trimmed(start.substr(0, lineEnd)).empty()) {
      skipLine();
    } else if (start.starts_with("%YAML ")) {
      refuse({"kubectl does not accept a %YAML directive; remove the line", line_});
      skipLine();
    } else {
      const bool isJson = looksLikeJson(start);
      current_ = Current{.piece = {.syntax = isJson ? Syntax::Json : Syntax::Yaml, .line = line_}};
      if (looksLikeFlowYaml(start)) current_->scanner = FlowScanner();
      if (isJson) current_->scanner = JsonScanner();
      return true;
    }
  }
  return false;
}

void Splitter::scan() {
  fill();
  const Step step =
      std::visit([this](auto& scanner) { return scanner.scan(unread(), atEnd_); }, current_->scanner);
  keep(unread().substr(0, step.size));
  position_ += step.size;
  line_ += step.lines;
  if (step.mark == Mark::EndOfDocument) endDocument();
  if (!current_ || current_->tooLarge) return;
  if (step.mark == Mark::NextItem) cutRun();
  if (step.mark == Mark::EndOfItems) endItems();
  if (step.mark == Mark::FirstItem) {
    current_->headSize = current_->piece.text.size();
    current_->headLines = line_ - current_->piece.line;
  }
}

void Splitter::keep(std::string_view text) {
  Piece& piece = current_->piece;
  if (current_->tooLarge) return;
  current_->tooLarge = piece.text.size() + text.size() > kMostDocumentBytes;
  if (current_->tooLarge) {
    refuse({fmt::format("the document is over the limit of {} MiB", kMostDocumentBytes >> 20U), piece.line,
            true});
  } else {
    piece.text += text;
  }
}

void Splitter::cutRun() {
  Piece& piece = current_->piece;
  if (current_->staysWhole || piece.text.size() < runBytes_) return;
  current_->staysWhole = definesAnchor(piece) || (!piece.itemsOf && !detachHead());
  if (current_->staysWhole) return;
  Piece following{piece.syntax, current_->hasBrackets() ? "[" : "", line_, piece.itemsOf};
  ready_.push_back(closed(std::exchange(piece, std::move(following)), "]"));
}

bool Splitter::detachHead() {
  Piece& piece = current_->piece;
  piece.itemsOf = typeOfList(piece);
  if (!piece.itemsOf) return false;
  current_->head = piece.text.substr(0, current_->headSize);
  piece.text.replace(0, current_->headSize, current_->hasBrackets() ? "[" : "");
  piece.line += current_->headLines;
  return true;
}

void Splitter::endItems() {
  Piece& piece = current_->piece;
  if (!piece.itemsOf) return;
  if (current_->hasBrackets()) piece.text += ']';
  // Numbered so that the lines after the items are right. Those before them have parsed already.
  Piece emptyList{piece.syntax, std::move(current_->head), line_ - current_->headLines};
  ready_.push_back(std::exchange(piece, std::move(emptyList)));
}

void Splitter::endDocument() {
  Piece& piece = current_->piece;
  if (!current_->tooLarge) {
    // kubectl ends every line, which shows in a block scalar at the end of a file.
    if (piece.syntax == Syntax::Yaml && !piece.text.ends_with('\n')) piece.text += '\n';
    if (!current_->hasBrackets()) endItems();
    ready_.push_back(std::move(piece));
  }
  current_.reset();
}

}  // namespace vmfit::manifest
