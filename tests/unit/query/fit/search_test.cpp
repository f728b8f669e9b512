#include "query/fit/search.h"

#include <gtest/gtest.h>

namespace vmfit::fit {
namespace {

using rules::Finding;

constexpr std::int64_t kMost = 40;

Probe fitsFrom(std::int64_t least, std::int64_t largest) {
  return [=](std::int64_t at, rules::Wording /*unused*/) -> std::optional<Finding> {
    if (at < least) return Finding{.rule = rules::kLimitRangeMin};
    if (at > largest) return Finding{.rule = rules::kQuotaExceeded, .message = std::to_string(at)};
    return std::nullopt;
  };
}

TEST(Search, FindsTheTopOfEveryRangeFromEveryGuess) {
  for (std::int64_t largest = 1; largest < kMost; ++largest) {
    for (std::int64_t least = 1; least <= largest; ++least) {
      for (const std::int64_t guess : {std::int64_t{0}, least - 1, least, largest + 1, 2 * kMost}) {
        const auto bound = largestThatFits(guess, kMost, fitsFrom(least, largest));
        ASSERT_EQ(bound.answer, largest) << "from " << least << ", guessing " << guess;
        ASSERT_EQ(bound.obstacle.value().message, std::to_string(largest + 1));
      }
    }
  }
}

TEST(Search, WhereAllFitsThereIsNoObstacle) {
  const auto bound = largestThatFits(1, kMost, fitsFrom(1, kMost));
  EXPECT_EQ(bound.answer, kMost);
  EXPECT_FALSE(bound.obstacle);
}

TEST(Search, WhereNothingFitsTheObstacleIsThatOfTheGuess) {
  const auto bound = largestThatFits(20, kMost, fitsFrom(9, 8));
  EXPECT_FALSE(bound.answer);
  EXPECT_EQ(bound.obstacle.value().message, "20");
}

}  // namespace
}  // namespace vmfit::fit
