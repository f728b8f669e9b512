#include <algorithm>
#include <cstdint>
#include <string>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>

#include "core/manifest/builder.h"
#include "core/manifest/document.h"
#include "core/manifest/scalar.h"

namespace vmfit::manifest {
namespace {

using Text = boost::json::string_view;
using Code = boost::json::error_code;
using Type = Value::Type;

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the interface is Boost.JSON's
class Handler {
 public:
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  Handler(Builder* builder, const int* line) : builder_(builder), line_(line) {}

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

  bool on_object_begin(Code& code) { return check(builder_->open(Type::Map, *line_), code); }
  bool on_array_begin(Code& code) { return check(builder_->open(Type::List, *line_), code); }
  bool on_object_end(std::size_t, Code&) { return close(); }
  bool on_array_end(std::size_t, Code&) { return close(); }

  bool on_key_part(Text text, std::size_t, Code&) { return part(text); }
  bool on_string_part(Text text, std::size_t, Code&) { return part(text); }
  bool on_number_part(Text text, Code&) { return part(text); }

  bool on_key(Text text, std::size_t, Code& code) { return check(builder_->key(whole(text), *line_), code); }
  bool on_string(Text text, std::size_t, Code& code) { return scalar(Type::String, whole(text), code); }
  bool on_bool(bool value, Code& code) { return scalar(Type::Bool, value ? "true" : "false", code); }
  bool on_null(Code& code) { return scalar(Type::Null, "", code); }
  bool on_int64(std::int64_t value, Text, Code& code) {
    return scalar(Type::Number, std::to_string(value), code);
  }
  bool on_uint64(std::uint64_t, Text text, Code& code) { return inexact(text, code); }
  bool on_double(double, Text text, Code& code) { return inexact(text, code); }

 private:
  bool check(bool accepted, Code& code) {
    parts_.clear();
    if (!accepted) code = boost::json::error::exception;  // The builder has the reason.
    return accepted;
  }

  bool close() {
    builder_->close();
    return true;
  }

  bool part(Text text) {
    parts_.append(text.data(), text.size());
    return true;
  }

  std::string_view whole(Text last) {
    if (parts_.empty()) return {last.data(), last.size()};
    part(last);
    return parts_;
  }

  bool scalar(Type type, std::string_view text, Code& code) {
    return check(builder_->scalar(type, text, *line_), code);
  }

  bool inexact(Text text, Code& code) {
    if (const auto number = respellAsDouble(whole(text))) return scalar(Type::Number, *number, code);
    return check(builder_->refuseAsOverLimit("a number is too large", *line_), code);
  }

  Builder* builder_;
  const int* line_;
  std::string parts_;
};
// NOLINTEND(readability-identifier-naming, readability-named-parameter)

std::string causeOf(const Code& code) {
  if (code == boost::json::error::incomplete) return "it ends too soon";
  if (!code || code == boost::json::error::extra_data) return "there is more text after the value";
  return code.message();
}

}  // namespace

Result<Document> parseJson(std::string_view text, const ParseOptions& options) {
  Builder builder(options, text.size());
  int line = options.firstLine;
  boost::json::parse_options syntax;
  syntax.max_depth = kMostDepth + 1;  // The builder refuses first, in our words.
  boost::json::basic_parser<Handler> parser(syntax, &builder, &line);

  // The parser reports no positions, so it is fed one line at a time.
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (text.size() <= options.mostTextBytes) text = builder.adopt(text);
  for (;; ++line) {
    const std::size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
    const bool more = size < text.size();
    Code code;
    const std::size_t used = parser.write_some(more, text.empty() ? "" : text.data(), size, code);
    if (builder.error()) return fail(*builder.error());
    if (code || used < size || (more && parser.done())) {
      return fail(Error{"invalid JSON: " + causeOf(code), line});
    }
    if (!more) return std::move(builder).finish();
    text.remove_prefix(size);
  }
}

}  // namespace vmfit::manifest
