#include "core/base/quantity.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace vmfit {
namespace {

using testing::HasSubstr;

Quantity parsed(std::string_view text) { return Quantity::parse(text).value(); }

TEST(Quantity, PrintsAsTheApiServerStoresIt) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{{"1024Mi", "1Gi"},
                                                                         {"1.5Gi", "1536Mi"},
                                                                         {"1000Ki", "1000Ki"},
                                                                         {"0.5Ki", "512"},
                                                                         {"0Gi", "0"},
                                                                         {"1000M", "1G"},
                                                                         {"1000000", "1M"},
                                                                         {"1073741824", "1073741824"},
                                                                         {"1.5", "1500m"},
                                                                         {".5", "500m"},
                                                                         {"1e3", "1e3"},
                                                                         {"12e6", "12e6"},
                                                                         {"1E", "1E"},
                                                                         {"1e+3", "1e3"},
                                                                         {"0.1Gi", "107374182400m"},
                                                                         {"1.1Ki", "1126400m"},
                                                                         {"0.0001", "1m"},
                                                                         {"1n", "1m"},
                                                                         {"1e-2000000000", "1e-3"},
                                                                         {"+1Gi", "1Gi"},
                                                                         {"01Gi", "1Gi"},
                                                                         {"5.", "5"},
                                                                         {"Gi", "0"},
                                                                         {" 1Gi ", "1Gi"},
                                                                         {"-1Gi", "-1Gi"},
                                                                         {"0e2000000000", "0"}};
  for (const auto& [written, stored] : cases) {
    EXPECT_EQ(parsed(written).roundedUpToMilli().str(), stored) << written;
  }
}

TEST(Quantity, RefusesWhatTheApiServerRefuses) {
  for (const auto* text :
       {"1K", "1ki", "1mi", "1KiB", "1GB", "1 Gi", "1e", "1e3Mi", "1e1.5", "1e+-3", "0x10", "1_000", ""}) {
    EXPECT_FALSE(Quantity::parse(text)) << text;
  }
}

TEST(Quantity, SuggestsTheUnitThatWasMeant) {
  EXPECT_THAT(Quantity::parse("4GB").error().message, HasSubstr("did you mean 4Gi?"));
  EXPECT_THAT(Quantity::parse("512 mi").error().message, HasSubstr("did you mean 512Mi?"));
}

TEST(Quantity, RefusesOverflowInsteadOfCapping) {
  for (const auto* text : {"8Ei", "100E", "1e30", "9223372036854775808", "1e2000000000"}) {
    EXPECT_THAT(Quantity::parse(text).error().message, HasSubstr("overflows")) << text;
  }
  EXPECT_EQ(parsed("9223372036854775807").value(), INT64_MAX);
  EXPECT_FALSE(checked([] { return parsed("7Ei") + parsed("1Ei"); }));
  EXPECT_FALSE(checked([] { return parsed("1Ei").milliValue(); }));
  EXPECT_FALSE(checked([] { return 1_Gi * INT64_MAX; }));
}

TEST(Quantity, RoundsAwayFromZero) {
  EXPECT_EQ(parsed("31.2Gi").value(), 33500744909);
  EXPECT_EQ(parsed("1500u").milliValue(), 2);
  EXPECT_EQ(parsed("-1.5").value(), -2);
}

Quantity arbitraryQuantity() {
  const auto suffix = *rc::gen::element<std::string>("", "n", "m", "k", "M", "G", "Ki", "Mi", "Gi", "e2");
  const auto number = [](int below) { return *rc::gen::resize(100, rc::gen::inRange(0, below)); };
  return parsed(fmt::format("{}.{}{}", number(1'000'000), number(1000), suffix));
}

RC_GTEST_PROP(Quantity, SurvivesPrintingAndParsing, ()) {
  const Quantity quantity = arbitraryQuantity();
  RC_ASSERT(parsed(quantity.str()) == quantity);
}

RC_GTEST_PROP(Quantity, AddsExactly, ()) {
  const Quantity a = arbitraryQuantity();
  const Quantity b = arbitraryQuantity();
  RC_ASSERT(a + b - b == a);
  RC_ASSERT(a + a + a == a * 3);
  RC_ASSERT((a + b > a) == !b.isZero());
}

RC_GTEST_PROP(Quantity, BinarySuffixesArePowersOf1024, (std::uint32_t count)) {
  RC_ASSERT(parsed(fmt::format("{}Mi", count)).value() == std::int64_t{count} * 1024 * 1024);
}

TEST(Amount, ShowsADecimalPointOnlyWhenRounding) {
  EXPECT_EQ(human(8_Gi), "8Gi");
  EXPECT_EQ(human(4372_Mi), "4372Mi");
  EXPECT_EQ(human(60_M), "60M");
  EXPECT_EQ(human(4_Ki), "4Ki");
  EXPECT_EQ(human(1_Gi + Bytes(1)), "1024.00Mi");
  EXPECT_EQ(rounded(Bytes(1)), "1 byte");
  EXPECT_EQ(rounded(4364_Mi), "4364Mi");
  EXPECT_EQ(rounded(16763_Mi), "16.4Gi");
  EXPECT_EQ(rounded(Bytes(331350017)), "316Mi");
  EXPECT_EQ(rounded(Bytes(793984)), "775Ki");
  EXPECT_EQ(precise(1_Gi + Bytes(1)), "1073741825 (1024.00Mi)");
  EXPECT_EQ(human(2000_m), "2");
  EXPECT_EQ(human(250_m), "250m");
}

}  // namespace
}  // namespace vmfit
