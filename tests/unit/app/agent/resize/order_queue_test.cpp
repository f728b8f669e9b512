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
    for (int i = 0; i < 250; ++i) rota.open({.name = std::to_string(i)}, now);
  }

  std::vector<model::ObjectRef> beginAll() {
    std::vector<model::ObjectRef> begun;
    while (const auto ref = rota.beginTurn(now)) begun.push_back(*ref);
    return begun;
  }

  Rota rota;
  Rota::Moment now;
  const model::ObjectRef db{.name = "db"};
};

TEST_F(Turns, ComeLessOftenTheLongerAnOrderIsOpen) {
  rota.open(db, now);
  for (const auto& [age, pause] : {std::pair(0s, 20ms), std::pair(10s, 500ms), std::pair(3600s, 5000ms)}) {
    ASSERT_EQ(rota.beginTurn(now + age), db);
    rota.endTurn(db, now + age);
    EXPECT_EQ(rota.nextDue(), now + age + pause);
    EXPECT_FALSE(rota.beginTurn(now + age + pause - 1ms));
  }
}

TEST_F(Turns, OfOneLauncherNeverOverlap) {
  rota.open(db, now);
  ASSERT_EQ(rota.beginTurn(now), db);
  rota.open(db, now += 1s);
  EXPECT_FALSE(rota.beginTurn(now));
  EXPECT_FALSE(rota.close(db));
  rota.endTurn(db, now += 10s);
  ASSERT_EQ(rota.beginTurn(now), db) << "the order that came meanwhile has no pause";
  rota.endTurn(db, now);
  EXPECT_TRUE(rota.close(db));
  EXPECT_FALSE(rota.nextDue());
}

TEST_F(Turns, ACrowdThatBeginsToHangCostsAnotherOrderOneTurn) {
  const model::ObjectRef later{.name = "later"};
  rota.open(db, now);
  rota.endTurn(rota.beginTurn(now).value(), now);
  openCrowd();
  const std::vector<model::ObjectRef> hanging = beginAll();
  ASSERT_EQ(hanging.size(), Rota::kMostTurnsAtOnce);
  rota.open(later, now + 1s);
  EXPECT_FALSE(rota.nextDue());

  now += 20s;
  for (const model::ObjectRef& ref : hanging) rota.endTurn(ref, now);
  EXPECT_EQ(rota.beginTurn(now), db);
  EXPECT_EQ(rota.beginTurn(now), later);
}

TEST_F(Turns, ACrowdThatIsKnownToHangDelaysNoOther) {
  openCrowd();
  for (int round = 0; round < 20; ++round) {
    const std::vector<model::ObjectRef> hanging = beginAll();
    now += 20s;
    for (const model::ObjectRef& ref : hanging) rota.endTurn(ref, now);
  }
  EXPECT_EQ(beginAll().size(), Rota::kMostSlowTurnsAtOnce);
  rota.open(db, now);
  EXPECT_EQ(rota.beginTurn(now), db);
}

}  // namespace
}  // namespace vmfit::agent
