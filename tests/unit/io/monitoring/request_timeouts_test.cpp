#include "io/monitoring/request_timeouts.h"

#include <gtest/gtest.h>

namespace vmfit::cli {
namespace {

using namespace std::chrono_literals;

TEST(PatienceTest, GivesUpOnlyOnceARequestIsLateAndAnswersHaveStopped) {
  const Patience::Clock::time_point start(1h);
  Patience patience(3s, start);
  const std::stop_token early = patience.begin(0, start);
  const std::stop_token later = patience.begin(1, start + 2s);

  patience.giveUpOnLate(start + 3s);
  patience.noteAnswer(start + 3s);
  patience.giveUpOnLate(start + 3999ms);
  EXPECT_FALSE(early.stop_requested());

  patience.giveUpOnLate(start + 4s);
  EXPECT_TRUE(early.stop_requested());
  EXPECT_FALSE(later.stop_requested());
}

TEST(PatienceTest, SitsOutALongerLullWhileMostAreUnanswered) {
  const Patience::Clock::time_point start(1h);
  Patience patience(3s, start);
  const std::stop_token token = patience.begin(0, start);
  patience.begin(1, start);
  patience.begin(2, start);
  patience.noteAnswer(start + 1s);

  patience.giveUpOnLate(start + 9999ms);
  EXPECT_FALSE(token.stop_requested());
  patience.giveUpOnLate(start + 10s);
  EXPECT_TRUE(token.stop_requested());
}

}  // namespace
}  // namespace vmfit::cli
