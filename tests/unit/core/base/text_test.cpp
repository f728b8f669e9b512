#include "core/base/text.h"

#include <array>

#include <gtest/gtest.h>

namespace vmfit {
namespace {

TEST(Text, NearestNameToleratesSlipsButNotOtherWords) {
  constexpr std::array<std::string_view, 4> kKnown{"cpu", "memory", "maxGuest", "guest"};
  EXPECT_EQ(nearest("memroy", kKnown), "memory");
  EXPECT_EQ(nearest("gust", kKnown), "guest");
  EXPECT_EQ(nearest("MAXGUEST", kKnown), "maxGuest");
  EXPECT_EQ(nearest("storage", kKnown), "");
}

TEST(Text, ControlCharactersBecomeVisible) {
  EXPECT_EQ(printable("a\x1b[31m\n"), "a\\x1b[31m\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\u009b");
  EXPECT_EQ(printable("\xe2\x80\xa8"), "\\u2028");
  EXPECT_EQ(printable("\x9b\xe0\x80\x80"), "\\x9b\\xe0\\x80\\x80");
  EXPECT_EQ(printable("größe 数据 😀"), "größe 数据 😀");
}

}  // namespace
}  // namespace vmfit
