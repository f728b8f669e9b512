#include "core/manifest/document.h"

#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/manifest/json.h"

namespace vmfit::manifest {
namespace {

using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

/// Compact JSON, or the error after its line.
std::string shown(const Result<Document>& document) {
  return document ? toJson(document->root())
                  : fmt::format("{}: {}", document.error().line, document.error().message);
}

std::string yaml(std::string_view text) { return shown(parseYaml(text)); }
std::string json(std::string_view text) { return shown(parseJson(text)); }

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Yaml, ScalarsAreKubectls) {
  const Cases cases{
      {"[yes, on, y, No, OFF, n, ~, null]", "[true,true,true,false,false,false,null,null]"},
      {"[tRue, 'yes', \"010\"]", R"(["tRue","yes","010"])"},
      {"[010, 0o10, 08, 0x10, 0b11, 1_000, 1e3, +5, -0]", "[8,8,8,16,3,1000,1000,5,0]"},
      {"[1.0, 1.10, .5, 5., 1e-7, 0.000001, 1e21]", "[1,1.1,0.5,5,1e-7,0.000001,1e+21]"},
      {"[9223372036854775807, 9223372036854775808]", "[9223372036854775807,9223372036854776000]"},
      {"[1:30, 2026-01-01, 1Gi, 1e999, 0x, .]", R"(["1:30","2026-01-01","1Gi","1e999","0x","."])"},
      {"[!!str 010, !!int '7', !!binary aGk=, !vault 1]", R"(["010",7,"hi","1"])"},
      {"[1_, .1_0, .1_]", R"([1,0.1,".1_"])"},
      {"{y: 1, 010: 2}", R"({"true":1,"8":2})"},
      {"# nothing\n", "null"},
      {"", "null"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(yaml(text), expected) << text;
}

TEST(Yaml, LastOfEqualKeysWins) {
  EXPECT_EQ(yaml("{a: 1, b: 2, a: 3}"), R"({"b":2,"a":3})");
  EXPECT_EQ(json(R"({"a":1,"b":2,"a":3})"), R"({"b":2,"a":3})");
  std::string large;
  for (int i = 0; i < 300; ++i) large += fmt::format("k{}: {}\n", i % 100, i);
  const auto document = parseYaml(large);
  ASSERT_TRUE(document);
  EXPECT_EQ(document->root().children.size(), 100);
  EXPECT_EQ(document->root().find("k7")->text, "207");
}

TEST(Yaml, MergesApplyInDocumentOrder) {
  EXPECT_EQ(yaml("{a: 1, <<: {a: 2, b: 2}, b: 3}"), R"({"a":2,"b":3})");
  EXPECT_EQ(yaml("{<<: [{a: 1}, {a: 2, b: 2}]}"), R"({"b":2,"a":1})");
  EXPECT_EQ(yaml("{'<<': {a: 1}}"), R"({"<<":{"a":1}})");
}

TEST(Yaml, AliasesNameTheLatestAnchor) {
  EXPECT_EQ(yaml("[&x 1, *x, &x [2], *x]"), "[1,1,[2],[2]]");
  EXPECT_EQ(yaml("[&x [&x 1], *x]"), "[[1],1]");
  EXPECT_EQ(yaml("{&k a: 1, b: *k, c: {*k : 2}}"), R"({"a":1,"b":"a","c":{"a":2}})");
}

TEST(Yaml, ErrorsGiveLineAndCauseButNoInput) {
  const Cases cases{{"a: 1\nb: *hunter2\n", "2: an alias (*) names no anchor"},
                    {"a: &hunter2\n  b: *hunter2\n", "2: an alias (*) is inside"},
                    {"a:\n\thunter2: 1\n", "2: invalid YAML: found a tab"},
                    {"a: 1\nb: 'hunter2\nc: 2\n", "2: invalid YAML: found unexpected end of stream"},
                    {"a: 1\nhunter2\n\nc: 2\n", "2: invalid YAML: could not find expected ':'"},
                    {"a: 1\nb: hunter2\x1b\n", "2: invalid YAML: control characters"},
                    {"a: 1\nb: !!int hunter2\n", "2: the value does not fit its tag"},
                    {"a: 1\nb: !!binary hunter2?\n", "2: a !!binary value is not base64"},
                    {"a: 1\n<<: hunter2\n", "2: a merge key"},
                    {"a: 1\n[hunter2]: 1\n", "2: a map or a list cannot be a key"},
                    {"a: 1\n~: hunter2\n", "2: a key is null"},
                    {"a:\u00a0hunter2\nb: 1\n", "1: invalid YAML: found a no-break space"},
                    {"```yaml\na: hunter2\n", "1: invalid YAML: found a backtick"},
                    {"a: .inf\n", "1: infinity"},
                    {"a: 1\n---\nb: 2\n", "2: expected one YAML document"},
                    {"%TAG !a! hunter2\n---\n", "1: kubectl does not accept %TAG"}};
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(yaml(text), testing::StartsWith(expected));
    EXPECT_THAT(yaml(text), testing::Not(HasSubstr("hunter2")));
  }
}

TEST(Limits, NestingIsRefusedOneLevelPastTheLimit) {
  const std::string deepest = repeated("[", kMostDepth) + repeated("]", kMostDepth);
  EXPECT_EQ(yaml(deepest), deepest);
  EXPECT_EQ(json(deepest), deepest);
  EXPECT_THAT(yaml("[" + deepest + "]"), HasSubstr("limit of 128 levels"));
  EXPECT_THAT(json("[" + deepest + "]"), HasSubstr("limit of 128 levels"));
}

TEST(Limits, AliasesCountAsWhatTheyStandFor) {
  std::string bomb = "a0: &a0 [x]\n";
  for (int i = 1; i < 30; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(yaml(bomb), HasSubstr("limit of 1000000 values"));

  std::string deep = "a0: &a0 [x]\n";
  for (int i = 1; i < 200; ++i) deep += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  EXPECT_THAT(yaml(deep), HasSubstr("128: nesting is deeper"));

  EXPECT_THAT(yaml("[&a " + repeated("x", 20'000) + repeated(", *a", 1000) + "]"),
              HasSubstr("limit of 16 MiB"));
}

TEST(Json, NumbersAreSpelledAsInYaml) {
  EXPECT_EQ(json("[1.0, 1e3, -0, 1.10, 18446744073709551616]"), "[1,1000,0,1.1,18446744073709552000]");
  EXPECT_EQ(json("7"), "7");
  EXPECT_EQ(json("1e999"), "1: a number is too large");
}

TEST(Json, ErrorsGiveLineAndCause) {
  EXPECT_EQ(json("{\n\"a\": 1\n\"b\": 2}"), "3: invalid JSON: syntax error");
  EXPECT_EQ(json("{\"a\":\n[1,\n"), "2: invalid JSON: it ends too soon");
  EXPECT_EQ(json(""), "1: invalid JSON: it ends too soon");
  EXPECT_THAT(json("{} {}"), HasSubstr("more text after the value"));
  EXPECT_THAT(json("{}\n\n{}"), HasSubstr("more text after the value"));
}

TEST(Document, NodesKnowTheirLinesAndSurviveAMove) {
  for (const auto parse : {parseJson, parseYaml}) {
    auto parsed = parse("{\n \"a\": 1,\n \"b\":\n [\n  \"x\\ny\"\n ]\n}\n\n", {.firstLine = 11});
    ASSERT_TRUE(parsed);
    const Value* list = parsed->root().find("b");
    const Document moved = std::move(*parsed);
    EXPECT_EQ(moved.root().find("b"), list);
    EXPECT_EQ(list->line, 13);
    EXPECT_EQ(list->children[0].line, 15);
    EXPECT_EQ(list->children[0].text, "x\ny");
  }
}

TEST(JsonWriter, PlacesCommasAndIndents) {
  const auto write = [](JsonWriter::Style style) {
    std::string out;
    JsonWriter writer(out, style);
    writer.beginObject()
        .member("a", std::optional<int>())
        .member("b", std::string("x"))
        .key("c")
        .beginArray();
    writer.value(1).value(true).value(0.5).beginObject().endObject().raw("[]").endArray().endObject();
    return out;
  };
  EXPECT_EQ(write(JsonWriter::Style::Compact), R"({"a":null,"b":"x","c":[1,true,0.5,{},[]]})");
  EXPECT_EQ(
      write(JsonWriter::Style::Indented),
      "{\n  \"a\": null,\n  \"b\": \"x\",\n  \"c\": [\n    1,\n    true,\n    0.5,\n    {},\n    []\n  ]\n}");
}

TEST(JsonWriter, EscapesControlsAndReplacesBrokenText) {
  std::string out;
  JsonWriter(out).value(
      "\"\\\n\x1b\x7f\xc2\x9b\xe2\x80\xae\xff größe");  // NOLINT(misc-misleading-bidirectional)
  EXPECT_EQ(out, "\"\\\"\\\\\\n\\u001b\\u007f\\u009b\\u202e\xef\xbf\xbd größe\"");
}

TEST(YamlWriter, UsesBlockStyleAndQuotesWhatCouldBeMisread) {
  const auto document = parseJson(R"({"a":[{"b":"4Gi","c":[]},["no","010","1:30","a: b",""]],"on":{"d":1}})");
  ASSERT_TRUE(document);
  EXPECT_EQ(toYaml(document->root()), R"(a:
- b: 4Gi
  c: []
- - "no"
  - "010"
  - "1:30"
  - "a: b"
  - ""
"on":
  d: 1
)");
}

}  // namespace
}  // namespace vmfit::manifest
