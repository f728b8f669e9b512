#include "io/monitoring/request_timeouts.h"

#include <gtest/gtest.h>

namespace vmfit::monitoring {
namespace {

using namespace std::chrono_literals;

TEST(RequestTimeoutsTest, GivesUpOnlyOnceARequestIsLateAndAnswersHaveStopped) {
  const RequestTimeouts::Clock::time_point start(1h);
  RequestTimeouts timeouts(3s, start);
  const std::stop_token early = timeouts.begin(0, start);
  const std::stop_token later = timeouts.begin(1, start + 2s);

  timeouts.giveUpOnLate(start + 3s);
  timeouts.noteAnswer(start + 3s);
  timeouts.giveUpOnLate(start + 3999ms);
  EXPECT_FALSE(early.stop_requested());

  timeouts.giveUpOnLate(start + 4s);
  EXPECT_TRUE(early.stop_requested());
  EXPECT_FALSE(later.stop_requested());
}

TEST(RequestTimeoutsTest, SitsOutALongerLullWhileMostAreUnanswered) {
  const RequestTimeouts::Clock::time_point start(1h);
  RequestTimeouts timeouts(3s, start);
  const std::stop_token token = timeouts.begin(0, start);
  timeouts.begin(1, start);
  timeouts.begin(2, start);
  timeouts.noteAnswer(start + 1s);

  timeouts.giveUpOnLate(start + 9999ms);
  EXPECT_FALSE(token.stop_requested());
  timeouts.giveUpOnLate(start + 10s);
  EXPECT_TRUE(token.stop_requested());
}

}  // namespace
}  // namespace vmfit::monitoring
