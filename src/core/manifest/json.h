#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/manifest/value.h"

namespace vmfit::manifest {

/// Appends JSON to a string, and places the commas. The caller keeps begins and ends in balance.
///
///     JsonWriter(out).beginObject().member("name",
///     "db").key("sizes").beginArray().value(1).endArray().endObject();
class JsonWriter {
 public:
  enum class Style : std::uint8_t { Compact, Indented };

  /// `depth` is the indentation to start from, for a value that will be spliced into another with `raw`.
  explicit JsonWriter(std::string& out, Style style = Style::Compact, std::size_t depth = 0)
      : out_(&out), style_(style), depth_(depth) {}

  JsonWriter& beginObject() { return begin('{'); }
  JsonWriter& endObject() { return end('}'); }
  JsonWriter& beginArray() { return begin('['); }
  JsonWriter& endArray() { return end(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(bool truth) { return raw(truth ? "true" : "false"); }
  /// Null unless it is finite.
  JsonWriter& value(double number);
  JsonWriter& value(const Value& node);
  template <std::integral Integer>
  JsonWriter& value(Integer number) {
    return raw(std::to_string(number));
  }
  template <typename T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : null();
  }
  JsonWriter& null() { return raw("null"); }
  /// A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  template <typename T>
  JsonWriter& member(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  enum class Place : std::uint8_t { BeforeValue, AfterBegin, AfterValue };

  JsonWriter& begin(char bracket);
  JsonWriter& end(char bracket);
  void separate();
  void breakLine();

  std::string* out_;
  Style style_;
  std::size_t depth_;
  Place place_ = Place::BeforeValue;
};

/// Appends a string in double quotes, valid as JSON and as YAML. Broken UTF-8 becomes U+FFFD, and
/// whatever could steer a terminal is escaped.
void appendQuoted(std::string& out, std::string_view text);

std::string toJson(const Value& node, JsonWriter::Style style = JsonWriter::Style::Compact);

/// Block style, ending in a line break. Strings that a YAML 1.1 reader could take for anything else are
/// quoted.
std::string toYaml(const Value& node);

}  // namespace vmfit::manifest
