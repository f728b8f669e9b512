#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/manifest/json.h"

namespace vmfit::manifest {
namespace {

constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (unsigned char c = ' '; c <= '~'; ++c) plain.at(c) = c != '"' && c != '\\';
  return plain;
}();

constexpr auto kNeedsCare = [](char c) { return !kIsPlain[static_cast<unsigned char>(c)]; };

void appendCharacter(std::string& out, std::uint32_t value, std::string_view bytes) {
  constexpr std::uint32_t kByteOrderMark = 0xfeff;
  switch (value) {
    case '"': out += "\\\""; break;
    case '\\': out += "\\\\"; break;
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    default:
      if (isInvisibleControl(value) || value == kByteOrderMark) {
        out += fmt::format("\\u{:04x}", value);
      } else {
        out += bytes;
      }
  }
}

}  // namespace

void appendQuoted(std::string& out, std::string_view text) {
  out += '"';
  while (true) {
    const auto plain = static_cast<std::size_t>(std::ranges::find_if(text, kNeedsCare) - text.begin());
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    if (const auto character = decodeUtf8(text)) {
      appendCharacter(out, character->value, text.substr(0, character->size));
      text.remove_prefix(character->size);
    } else {
      out += "\xef\xbf\xbd";
      text.remove_prefix(1);
    }
  }
  out += '"';
}

void JsonWriter::breakLine() {
  if (style_ == Style::Compact) return;
  *out_ += '\n';
  out_->append(depth_ * 2, ' ');
}

void JsonWriter::separate() {
  if (place_ == Place::AfterValue) *out_ += ',';
  if (place_ != Place::BeforeValue) breakLine();
  place_ = Place::AfterValue;
}

JsonWriter& JsonWriter::begin(char bracket) {
  separate();
  *out_ += bracket;
  ++depth_;
  place_ = Place::AfterBegin;
  return *this;
}

JsonWriter& JsonWriter::end(char bracket) {
  --depth_;
  if (place_ == Place::AfterValue) breakLine();
  *out_ += bracket;
  place_ = Place::AfterValue;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  *out_ += ':';
  if (style_ == Style::Indented) *out_ += ' ';
  place_ = Place::BeforeValue;
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  *out_ += json;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  separate();
  appendQuoted(*out_, text);
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? raw(fmt::format("{}", number)) : null();
}

JsonWriter& JsonWriter::value(const Value& node) {
  switch (node.type) {
    case Value::Type::Null: return null();
    case Value::Type::String: return value(node.text);
    case Value::Type::List:
      beginArray();
      for (const Value& item : node.children) value(item);
      return endArray();
    case Value::Type::Map:
      beginObject();
      for (const Value& child : node.children) member(child.key, child);
      return endObject();
    default: return raw(node.text);
  }
}

std::string toJson(const Value& node, JsonWriter::Style style) {
  std::string out;
  JsonWriter(out, style).value(node);
  return out;
}

}  // namespace vmfit::manifest
