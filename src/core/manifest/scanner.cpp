#include "core/manifest/scanner.h"

#include <algorithm>

#include "core/base/text.h"

namespace vmfit::manifest {
namespace {

bool isSpace(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

bool isItemsKey(std::string_view line) {
  constexpr std::string_view kKey = "items:";
  if (!line.starts_with(kKey)) return false;
  const auto rest = trimmed(line.substr(0, line.find('\n')).substr(kKey.size()));
  return rest.empty() || rest.starts_with('#');
}

}  // namespace

bool isSeparator(std::string_view line) {
  if (line.starts_with(kUtf8Bom)) line.remove_prefix(kUtf8Bom.size());  // files joined with cat
  return line.starts_with("---");
}

Step YamlScanner::scan(std::string_view text, bool atEnd) {
  Step step;
  while (step.mark == Mark::None) {
    if (!atLineStart_) {
      const auto lineEnd = text.find('\n', step.size);
      if (lineEnd == std::string_view::npos)
        return {text.size(), step.lines, atEnd ? Mark::EndOfDocument : Mark::None};
      step.size = lineEnd + 1;
      ++step.lines;
    }
    const auto line = text.substr(step.size, kLookahead);
    atLineStart_ = !atEnd && line.size() < kLookahead;
    if (atLineStart_) break;
    step.mark = classify(line);
  }
  return step;
}

Mark YamlScanner::classify(std::string_view line) {
  if (line.empty() || isSeparator(line)) return Mark::EndOfDocument;
  if (place_ == Place::BeforeItems && isItemsKey(line)) {
    place_ = Place::AfterKey;
    return Mark::None;
  }
  if (place_ == Place::BeforeItems || place_ == Place::AfterItems) return Mark::None;

  const auto indent = line.find_first_not_of(' ');
  if (indent == std::string_view::npos || isSpace(line[indent]) || line[indent] == '#') return Mark::None;
  const bool isEntry = line[indent] == '-' && (indent + 1 == line.size() || isSpace(line[indent + 1]));
  if (place_ == Place::AfterKey) {
    place_ = isEntry ? Place::InItems : Place::AfterItems;
    itemIndent_ = indent;
    return isEntry ? Mark::FirstItem : Mark::None;
  }
  if (isEntry && indent == itemIndent_) return Mark::NextItem;
  if (indent > 0) return Mark::None;
  place_ = Place::AfterItems;
  return Mark::EndOfItems;
}

Step JsonScanner::scan(std::string_view text, bool atEnd) {
  const std::size_t stop = atEnd ? text.size() : text.size() - std::min(text.size(), kLookahead);
  int lines = 0;
  for (std::size_t at = 0; at < stop; ++at) {
    const char c = text[at];
    if (c == '\n') {
      ++lines;
      inString_ = escaped_ = false;  // No string of JSON's goes on, so an open quote spoils only its line.
      if (startsNextDocument(text.substr(at + 1))) return {at + 1, lines, Mark::EndOfDocument};
    } else if (inString_) {
      passInString(c);
    } else if (!isSpace(c)) {
      const Mark mark = pass(text.substr(at));
      if (mark != Mark::None) return {mark == Mark::EndOfItems ? at : at + 1, lines, mark};
    }
  }
  return {stop, lines, atEnd ? Mark::EndOfDocument : Mark::None};
}

void JsonScanner::passInString(char c) {
  inString_ = escaped_ || c != '"';
  escaped_ = !escaped_ && c == '\\';
}

Mark JsonScanner::pass(std::string_view rest) {
  previous_ = rest.front();
  switch (previous_) {
    case '"':
      inString_ = true;
      if (depth_ == 1 && place_ <= Place::AfterKey) {
        place_ = rest.starts_with("\"items\"") ? Place::AfterKey : Place::BeforeItems;
      }
      return Mark::None;
    case '{':
    case '[':
      arrays_ = arrays_ << 1U | (previous_ == '[' ? 1U : 0U);
      if (++depth_ != 2 || place_ != Place::AfterKey || arrays_ != 1) return Mark::None;
      place_ = Place::InItems;
      return Mark::FirstItem;
    case '}':
    case ']':
      if (isFlowYaml_) return Mark::None;
      if (depth_ == 2 && place_ == Place::InItems) {
        place_ = Place::AfterItems;
        return Mark::EndOfItems;
      }
      arrays_ >>= 1U;
      return --depth_ == 0 ? Mark::EndOfDocument : Mark::None;
    case ',': return depth_ == 2 && place_ == Place::InItems && !isFlowYaml_ ? Mark::NextItem : Mark::None;
    case '\'':
    case '#': isFlowYaml_ = true; return Mark::None;
    default: return Mark::None;
  }
}

bool JsonScanner::startsNextDocument(std::string_view line) const {
  if (!line.starts_with('{')) return isSeparator(line);
  const bool awaitsValue = previous_ == ':' || previous_ == '[' || (previous_ == ',' && (arrays_ & 1U) != 0);
  return !awaitsValue;
}

Step FlowScanner::scan(std::string_view text, bool atEnd) {
  const std::size_t stop = atEnd ? text.size() : text.size() - std::min(text.size(), kLookahead);
  int lines = 0;
  for (std::size_t at = 0; at < stop; ++at) {
    const std::string_view rest = text.substr(at);
    const Mark mark = continuesToken(rest) ? Mark::None : beginToken(rest);
    afterSpace_ = isSpace(rest.front());
    if (mark != Mark::None) return {mark == Mark::EndOfItems ? at : at + 1, lines, mark};
    if (rest.front() != '\n') continue;
    ++lines;
    if (isSeparator(rest.substr(1))) return {at + 1, lines, Mark::EndOfDocument};
  }
  return {stop, lines, atEnd ? Mark::EndOfDocument : Mark::None};
}

bool FlowScanner::continuesToken(std::string_view rest) {
  const char c = rest.front();
  const auto endsAt = [&](char last) {
    if (c == last) token_ = Token::None;
    return true;
  };
  const bool isBracketOrComma = c == ',' || c == '[' || c == ']' || c == '{' || c == '}';
  switch (token_) {
    case Token::None: return isSpace(c);
    case Token::Plain:
      return !isBracketOrComma && (c != '#' || !afterSpace_) &&
             (c != ':' || rest.size() == 1 || !isSpace(rest[1]));
    case Token::Property: return !isBracketOrComma && !afterSpace_;
    case Token::Comment: return endsAt('\n');
    case Token::SingleQuoted: return endsAt('\'');  // A doubled quote ends one token and begins the next.
    case Token::DoubleQuoted:
      if (c == '\\') token_ = Token::Escape;
      return endsAt('"');
    case Token::Escape: token_ = Token::DoubleQuoted; return true;
  }
  return false;
}

Mark FlowScanner::beginToken(std::string_view rest) {
  const char c = rest.front();
  token_ = Token::None;
  if (depth_ == 1 && place_ <= Place::AfterKey && c != ':' && c != '[' && c != '#' && !isSpace(c)) {
    const bool isItems = rest.starts_with("items:") || rest.starts_with("\"items\":");
    place_ = isItems ? Place::AfterKey : Place::BeforeItems;
  }
  const bool amongItems = depth_ == 2 && place_ == Place::InItems;
  switch (c) {
    case '{':
    case '[':
      if (++depth_ != 2 || place_ != Place::AfterKey) break;
      place_ = Place::InItems;
      return Mark::FirstItem;
    case '}':
    case ']':
      if (amongItems) {
        place_ = Place::AfterItems;
        return Mark::EndOfItems;
      }
      --depth_;
      break;
    case ',': return amongItems ? Mark::NextItem : Mark::None;
    case '"': token_ = Token::DoubleQuoted; break;
    case '\'': token_ = Token::SingleQuoted; break;
    case '#': token_ = Token::Comment; break;
    case '&':
    case '*':
    case '!': token_ = Token::Property; break;
    default:
      if (c != ':' && c != '?' && !isSpace(c)) token_ = Token::Plain;
  }
  return Mark::None;
}

}  // namespace vmfit::manifest
