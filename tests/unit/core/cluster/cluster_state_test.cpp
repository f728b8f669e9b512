#include "core/cluster/cluster_state.h"

#include <deque>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "unit/support/cluster.h"

namespace vmfit::cluster {
namespace {

using testing::IsEmpty;

/// Pods of 1Gi each, under one quota.
class Namespace {
 public:
  explicit Namespace(int hardGi, std::optional<int> usedGi = std::nullopt)
      : context_(test::contextOf({test::object(
            "ResourceQuota", "budget",
            fmt::format(
                "spec: {{hard: {{requests.memory: {}Gi}}}}{}", hardGi,
                usedGi ? fmt::format(", status: {{used: {{requests.memory: {}Gi}}}}", *usedGi) : ""))})),
        env(sizing::makeEnvironment(context_).value()) {}

  static api::PodSpec pod(Bytes memory) {
    return {.containers = {{.name = "app", .resources = {.requests = {{api::kMemory, memory}}}}}};
  }

  api::Workload& add(std::int64_t replicas, std::int64_t running = 0) {
    api::PodSpec spec = pod(1_Gi);
    spec.runtimeClass = "kata-qemu";
    spec.overhead = {{api::kMemory, Quantity()}};
    const api::ObjectRef ref{"Deployment", "tenant", fmt::format("app{}", workloads_.size())};
    api::Workload& workload = workloads_.emplace_back(api::Workload{
        .meta = {ref}, .body = api::PodTemplate{spec}, .replicas = replicas, .running = running});
    all.push_back(&workload);
    return workload;
  }

  ClusterState booked() const {
    ClusterState cluster(env);
    cluster.book(replicasOf(all, env));
    return cluster;
  }

  Bytes usedIn(const ClusterState& cluster) const {
    return cluster.used(context_.in("tenant").quotas.front()).getOrZero("requests.memory").bytes();
  }

 private:
  api::Context context_;
  std::deque<api::Workload> workloads_;

 public:
  sizing::Environment env;
  std::vector<const api::Workload*> all;
};

TEST(ClusterState, WhatRunsComesFirstAndWhatDoesNotFitTakesNoRoom) {
  Namespace ns(4);
  const api::Workload& large = ns.add(5);
  const api::Workload& running = ns.add(2, 2);
  const ClusterState cluster = ns.booked();
  EXPECT_THAT(cluster.overrunsOf(running), IsEmpty());
  ASSERT_EQ(cluster.overrunsOf(large).size(), 1);
  EXPECT_EQ(cluster.overrunsOf(large).front().podsThatFit, 2);
  EXPECT_EQ(ns.usedIn(cluster), 4_Gi);
  EXPECT_EQ(ns.usedIn(cluster.withAllStarted("tenant")), 7_Gi);
  EXPECT_EQ(ns.usedIn(cluster.withAllStarted("tenant", &large)), 2_Gi);
}

TEST(ClusterState, AStatusCountsWhatRunsUntilThatIsReleased) {
  Namespace ns(8, 5);
  ns.add(2, 2);
  EXPECT_EQ(ns.usedIn(ns.booked()), 5_Gi);
  ClusterState cluster(ns.env);
  cluster.release(replicasOf(ns.all, ns.env), ns.env);
  EXPECT_EQ(ns.usedIn(cluster), 3_Gi);
}

TEST(ClusterState, AWorkloadBesideItsOwnerOrGivenTwiceCountsOnce) {
  Namespace ns(100);
  const api::Workload& owner = ns.add(3);
  api::Workload& owned = ns.add(1, 1);
  owned.ownerKind = owner.meta.ref.kind;
  owned.ownerName = owner.meta.ref.name;
  ns.add(3).meta = owner.meta;
  EXPECT_EQ(ns.usedIn(ns.booked()), 3_Gi);
}

TEST(ClusterState, APodThatReplacesAnotherNeedsOnlyTheDifference) {
  const Namespace ns(4, 3);
  const ClusterState cluster(ns.env);
  const api::PodSpec present = Namespace::pod(2_Gi);
  EXPECT_THAT(cluster.overrunsFor("tenant", Namespace::pod(3_Gi), &present), IsEmpty());
  EXPECT_EQ(describe(cluster.overrunsFor("tenant", Namespace::pod(3_Gi)).at(0).shortages),
            "requests.memory needs 3Gi more; 1Gi of 4Gi is free");
}

RC_GTEST_PROP(ClusterState, GrantsAsMuchAsFitsAndNoMore, ()) {
  const int hard = *rc::gen::inRange(0, 30);
  Namespace ns(hard);
  std::int64_t wanted = 0;
  for (const int replicas : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 6)))
    wanted += ns.add(replicas).replicas;
  RC_ASSERT(ns.usedIn(ns.booked()) == 1_Gi * std::min<std::int64_t>(wanted, hard));
}

TEST(Shortage, OnlyWhatGrowsIsHeldToItsCapacity) {
  using api::kCpu, api::kMemory;
  const api::ResourceList hard{{kCpu, 1000_m}, {kMemory, 4_Gi}};
  const api::ResourceList used{{kCpu, 2000_m}, {kMemory, 3_Gi}};
  EXPECT_THAT(shortagesOf(hard, used, {{kCpu, 0_m}, {kMemory, 1_Gi}}), IsEmpty());
  EXPECT_THAT(shortagesOf(hard, used, {{kMemory, 1_Gi + Bytes(1)}}),
              testing::ElementsAre(testing::Field(&Shortage::resource, "memory")));
}

TEST(Shortage, ReadsInRoundNumbersThatStillShowWhatIsMissing) {
  const auto said = [](Bytes requested, Bytes used, Bytes capacity) {
    return describe(Shortages{{"limits.memory", requested, used, capacity}});
  };
  EXPECT_EQ(said(Bytes(34790051520), Bytes(34790051520), 48_Gi),
            "limits.memory needs 32.4Gi more; 15.6Gi of 48Gi is free");
  EXPECT_EQ(said(Bytes(26101153793), {}, 24_Gi), "limits.memory needs 24.3Gi; only 24Gi is available");
  EXPECT_EQ(said(8_Gi + 3_Mi + 4_Ki, {}, 8_Gi),
            "limits.memory needs 8Gi; only 8Gi is available, which is 3Mi too little");
  EXPECT_EQ(said(20_Gi + 105_Mi, 27_Gi + 924_Mi, 48_Gi),
            "limits.memory needs 20.1Gi more; 20.1Gi of 48Gi is free, which is 5Mi too little");
}

}  // namespace
}  // namespace vmfit::cluster
