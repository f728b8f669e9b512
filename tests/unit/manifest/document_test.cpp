#include "manifest/document.h"

#include <gtest/gtest.h>

#include "manifest/json.h"

namespace vmfit::manifest {
namespace {

std::string shown(const Result<Document>& document) {
  return document ? toJson(document->root())
                  : fmt::format("{}: {}", document.error().line, document.error().message);
}

TEST(Yaml, ReadsMapsListsAndAliases) {
  EXPECT_EQ(shown(parseYaml("a: &x {b: [010, yes, ~, 1.10]}\nc:\n  <<: *x\n  d: 1Gi\n")),
            R"({"a":{"b":[8,true,null,1.1]},"c":{"b":[8,true,null,1.1],"d":"1Gi"}})");
}

TEST(Json, NodesKnowTheirLines) {
  const auto document = parseJson("{\n \"a\": 1.0,\n \"b\": [\n  \"x\\ny\"\n ]\n}\n\n");
  ASSERT_EQ(shown(document), R"({"a":1,"b":["x\ny"]})");
  EXPECT_EQ(document->root().find("b")->line, 3);
  EXPECT_EQ(document->root().find("b")->children[0].line, 4);
  EXPECT_EQ(toYaml(document->root()), "a: 1\nb:\n- \"x\\ny\"\n");
}

}  // namespace
}  // namespace vmfit::manifest
