#include <gtest/gtest.h>

#include "query/render/csv.h"
#include "query/render/markdown.h"

namespace vmfit::render {
namespace {

TEST(Csv, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(CsvRow().text("").text("db").number(-5).number({}).text("a,\"b\"\n").line(),
            ",db,-5,,\"a,\"\"b\"\"\\x0a\"\n");
}

TEST(Csv, FormulasStayText) {
  const auto cell = [](std::string_view text) { return CsvRow().text(text).line(); };
  EXPECT_EQ(cell("=1+1"), "'=1+1\n");
  EXPECT_EQ(cell("  @SUM(A1)"), "'  @SUM(A1)\n");
  EXPECT_EQ(cell("\uff0b1"), "'\uff0b1\n");
  EXPECT_EQ(cell("\t=1"), "\\x09=1\n");
  EXPECT_EQ(cell("a;-1"), "\"a;'-1\"\n");
}

TEST(Markdown, ANameCannotLeaveItsSpanOrItsCell) {
  EXPECT_EQ(markdownCode("a`|\n<b>"), "`a\\x60\\x7c\\x0a<b>`");
}

TEST(Markdown, PlainWordsStayAndOthersAreQuoted) {
  EXPECT_EQ(markdownText("the pod's page-tables (1.5Gi): short."), "the pod's page-tables (1.5Gi): short.");
  EXPECT_EQ(markdownText("ask @all, see #1 GH-2 (www.example.org) :tada: <img> [a](b) *c* &lt;"),
            "ask `@all`, see `#1` `GH-2` (`www.example.org`) `:tada`: `<img>` `[a](b`) `*c*` `&lt`;");
}

}  // namespace
}  // namespace vmfit::render
