#include <array>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "trace.h"

namespace vmfit::manifest {
namespace {

std::size_t below(std::size_t bound) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bound));
}

/// Made of what YAML, JSON or the splitter could take for syntax.
std::string awkwardText() {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"a",  "yes", "null", "~",   "010",     "1e3",   "4Gi",   ".inf", " ",    "\n",      "\t", "\r",
       ": ", " #",  "- ",   "---", "\n---\n", "'",     "\"",    "\\",   "{",    "}",       "[",  "]",
       ",",  " &a", "*a",   "<<",  "{{ x }}", "items", "%TAG ", "é",    "\x1b", "\xc2\x85"});
  std::string text;
  for (auto count = below(4); count > 0; --count) text += kParts.at(below(kParts.size()));
  return text;
}

void writeValue(JsonWriter& writer, int depth) {
  switch (below(depth > 0 ? 7 : 5)) {
    case 0: writer.null(); break;
    case 1: writer.value(below(2) == 0); break;
    case 2: writer.value(*rc::gen::arbitrary<std::int64_t>()); break;
    case 3: writer.value(*rc::gen::arbitrary<double>() / 1e9); break;
    case 4: writer.value(awkwardText()); break;
    case 5:
      writer.beginArray();
      for (auto count = below(4); count > 0; --count) writeValue(writer, depth - 1);
      writer.endArray();
      break;
    default:
      writer.beginObject();
      for (auto count = below(4); count > 0; --count) writeValue(writer.key(awkwardText()), depth - 1);
      writer.endObject();
  }
}

/// As the compact JSON that reading them must give back.
std::vector<std::string> someObjects() {
  std::vector<std::string> objects(1 + below(4));
  for (auto& object : objects) {
    JsonWriter writer(object);
    writeValue(writer.beginObject().member("apiVersion", "v1").member("kind", "Pod").key("spec"), 3);
    writer.endObject();
    object = toJson(parseJson(object).value().root());
  }
  return objects;
}

std::string inSomeSyntax(const std::string& json) {
  const Document document = parseJson(json).value();
  switch (below(3)) {
    case 0: return json + "\n";
    case 1: return toJson(document.root(), JsonWriter::Style::Indented) + "\n";
    default: return toYaml(document.root());
  }
}

/// The only character here outside ASCII is é.
std::string inSomeEncoding(const std::string& text) {
  const bool crlf = below(2) == 0;
  const bool utf16 = below(2) == 0;
  std::string bytes = utf16 ? "\xff\xfe" : std::string(kUtf8Bom, 0, 3 * below(2));
  const auto put = [&](char c) { bytes.append(1, c).append(utf16 ? 1 : 0, '\0'); };
  for (const char c : text) {
    if (c == '\n' && crlf) put('\r');
    if (!utf16 || c != '\xc3') put(utf16 && c == '\xa9' ? '\xe9' : c);
  }
  return bytes;
}

TEST(Property, AStreamGivesItsObjectsInAnySyntaxEncodingAndChunking) {
  EXPECT_TRUE(rc::check([] {
    const auto objects = someObjects();
    std::string stream;
    for (const auto& object : objects) stream += inSomeSyntax(object) + "---\n";
    RC_ASSERT(Trace(inSomeEncoding(stream), {.chunkBytes = 1 + below(400)}).objects == objects);
  }));
}

TEST(Property, AListGivesTheSameObjectsAndLinesWhereverItIsCut) {
  EXPECT_TRUE(rc::check([] {
    const auto objects = someObjects();
    std::string json;
    JsonWriter writer(json);
    writer.beginObject().member("apiVersion", "v1").key("items").beginArray();
    for (const auto& object : objects) writer.raw(object);
    writer.endArray().member("kind", "List").endObject();
    const std::string list = inSomeEncoding(inSomeSyntax(json));

    const Trace cut(list, {.chunkBytes = 1 + below(400), .runBytes = below(150)});
    RC_ASSERT(cut.objects == objects);
    RC_ASSERT(cut.events == Trace(list).events);
  }));
}

TEST(Property, DamageToOneDocumentLeavesItsNeighbours) {
  EXPECT_TRUE(rc::check([] {
    const auto objects = someObjects();
    std::string damaged = inSomeSyntax(objects.front());
    damaged.replace(below(damaged.size()), below(20), awkwardText() + *rc::gen::arbitrary<std::string>());
    const auto read =
        Trace(inSomeSyntax(objects.front()) + "---\n" + damaged + "\n---\n" + inSomeSyntax(objects.back()))
            .objects;
    RC_ASSERT(read.size() >= 2U);
    RC_ASSERT(read.front() == objects.front());
    RC_ASSERT(read.back() == objects.back());
  }));
}

}  // namespace
}  // namespace vmfit::manifest
