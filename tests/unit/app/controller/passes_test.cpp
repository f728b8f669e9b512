#include <gtest/gtest.h>

#include "app/controller/objects.h"
#include "app/controller/recent_reads.h"
#include "app/controller/retries.h"

namespace vmfit::controller {
namespace {

using namespace std::chrono_literals;

constexpr WorkQueue::Clock::time_point kStart;

TEST(PodResize, IsGivenUpOnlyForAnAnswerThatWillNotChange) {
  const auto refusal = [](int code, const char* message) {
    return resizeRefusalIn({{message}, code}).value_or("again");
  };
  EXPECT_EQ(refusal(403, "exceeded quota: q"), "exceeded quota: q");
  EXPECT_EQ(refusal(422, "Pod QOS Class may not change"), "Pod QOS Class may not change");
  EXPECT_EQ(refusal(404, "the server could not find the requested resource"),
            "this cluster cannot resize pods");
  EXPECT_EQ(refusal(404, "pods \"a\" not found"), "again");
  EXPECT_EQ(refusal(403, "pods \"a\" is forbidden: status unknown for quota: q, resources: limits.memory"),
            "again");
  EXPECT_EQ(refusal(403, "pods \"a\" is forbidden: not yet ready to handle request"), "again");
  for (const int code : {0, 409, 429, 500, 504}) EXPECT_EQ(refusal(code, ""), "again");
}

TEST(Retries, PausesDoubleUpToTenSecondsAndStartOverAfterASuccess) {
  Retries retries(50s);
  const Key key{"n", "vm"};
  EXPECT_EQ(retries.failed(key, false, kStart).pause, 5ms);
  EXPECT_EQ(retries.failed(key, true, kStart).pause, 10ms);
  for (int i = 0; i < 100; ++i) retries.failed(key, false, kStart);
  EXPECT_EQ(retries.failed(key, false, kStart).pause, 10s);
  EXPECT_EQ(retries.failed({"n", "other"}, false, kStart).pause, 5ms);
  retries.succeeded(key);
  EXPECT_EQ(retries.failed(key, false, kStart).pause, 5ms);
}

TEST(Retries, AHoldIsReleasedAfterFiftySecondsOfErrorsHoweverManyTheyAre) {
  Retries retries(50s);
  const Key key{"n", "vm"};
  for (auto time = 0s; time < 50s; ++time)
    EXPECT_FALSE(retries.failed(key, false, kStart + time).releasesHold);
  EXPECT_EQ(retries.failed(key, false, kStart + 49s).pause, 1s);
  EXPECT_FALSE(retries.failed(key, true, kStart + 50s).releasesHold);
  EXPECT_TRUE(retries.failed(key, false, kStart + 50s).releasesHold);

  retries.succeeded(key);
  EXPECT_FALSE(retries.failed(key, false, kStart + 60s).releasesHold);
  EXPECT_TRUE(retries.failed(key, false, kStart + 110s).releasesHold);
  retries.clear();
  EXPECT_FALSE(retries.failed(key, false, kStart + 1h).releasesHold);
}

TEST(RecentReads, GivesAReadOnceAndOnlyWhileItIsYoung) {
  RecentReads recent;
  const Key key{"n", "vm"};
  recent.keep(key, {.since = kStart}, kStart);
  EXPECT_TRUE(recent.take(key, kStart + 1s));
  EXPECT_FALSE(recent.take(key, kStart + 1s));
  recent.keep(key, {.since = kStart}, kStart + 1s);
  EXPECT_FALSE(recent.take(key, kStart + RecentReads::kLifetime));
}

TEST(RecentReads, ASweepFillsItOnlyForAMoment) {
  RecentReads recent;
  const Key key{"n", "vm"};
  for (std::size_t i = 0; i < RecentReads::kMostKept; ++i)
    recent.keep({"n", std::to_string(i)}, {.since = kStart}, kStart);
  recent.keep(key, {.since = kStart}, kStart);
  EXPECT_FALSE(recent.take(key, kStart));
  const auto later = kStart + RecentReads::kLifetime;
  recent.keep(key, {.since = later}, later);
  EXPECT_TRUE(recent.take(key, later));
}

}  // namespace
}  // namespace vmfit::controller
