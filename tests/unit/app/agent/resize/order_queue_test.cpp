#include "app/agent/resize/order_queue.h"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

class Turns : public testing::Test {
 protected:
  void openCrowd() {
    for (int i = 0; i < 250; ++i) queue.open({.name = std::to_string(i)}, now);
  }

  std::vector<api::ObjectRef> beginAll() {
    std::vector<api::ObjectRef> begun;
    while (const auto ref = queue.beginTurn(now)) begun.push_back(*ref);
    return begun;
  }

  OrderQueue queue;
  OrderQueue::Moment now;
  const api::ObjectRef db{.name = "db"};
};

TEST_F(Turns, ComeLessOftenTheLongerAnOrderIsOpen) {
  queue.open(db, now);
  for (const auto& [age, pause] : {std::pair(0s, 20ms), std::pair(10s, 500ms), std::pair(3600s, 5000ms)}) {
    ASSERT_EQ(queue.beginTurn(now + age), db);
    queue.endTurn(db, now + age);
    EXPECT_EQ(queue.nextDue(), now + age + pause);
    EXPECT_FALSE(queue.beginTurn(now + age + pause - 1ms));
  }
}

TEST_F(Turns, OfOneLauncherNeverOverlap) {
  queue.open(db, now);
  ASSERT_EQ(queue.beginTurn(now), db);
  queue.open(db, now += 1s);
  EXPECT_FALSE(queue.beginTurn(now));
  EXPECT_FALSE(queue.close(db));
  queue.endTurn(db, now += 10s);
  ASSERT_EQ(queue.beginTurn(now), db) << "the order that came meanwhile has no pause";
  queue.endTurn(db, now);
  EXPECT_TRUE(queue.close(db));
  EXPECT_FALSE(queue.nextDue());
}

TEST_F(Turns, ACrowdThatBeginsToHangCostsAnotherOrderOneTurn) {
  const api::ObjectRef later{.name = "later"};
  queue.open(db, now);
  queue.endTurn(queue.beginTurn(now).value(), now);
  openCrowd();
  const std::vector<api::ObjectRef> hanging = beginAll();
  ASSERT_EQ(hanging.size(), OrderQueue::kMostTurnsAtOnce);
  queue.open(later, now + 1s);
  EXPECT_FALSE(queue.nextDue());

  now += 20s;
  for (const api::ObjectRef& ref : hanging) queue.endTurn(ref, now);
  EXPECT_EQ(queue.beginTurn(now), db);
  EXPECT_EQ(queue.beginTurn(now), later);
}

TEST_F(Turns, ACrowdThatIsKnownToHangDelaysNoOther) {
  openCrowd();
  for (int round = 0; round < 20; ++round) {
    const std::vector<api::ObjectRef> hanging = beginAll();
    now += 20s;
    for (const api::ObjectRef& ref : hanging) queue.endTurn(ref, now);
  }
  EXPECT_EQ(beginAll().size(), OrderQueue::kMostSlowTurnsAtOnce);
  queue.open(db, now);
  EXPECT_EQ(queue.beginTurn(now), db);
}

}  // namespace
}  // namespace vmfit::agent
