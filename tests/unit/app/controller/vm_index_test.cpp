#include "app/controller/vm_index.h"

#include <gmock/gmock.h>

#include "core/manifest/document.h"

namespace vmfit::controller {
namespace {

using namespace std::chrono_literals;
using Kind = VmIndex::Kind;
using Priority = WorkQueue::Priority;

std::string nextOf(WorkQueue& queue) {
  const std::stop_source never;
  return queue.take(never.get_token()).value().name;
}

TEST(WorkQueue, ServesResizesBeforeASweepAndEachKeyOnce) {
  WorkQueue queue;
  queue.add({"n", "later"}, Priority::Resize, 1h);
  queue.add({"n", "swept"}, Priority::Sweep);
  queue.add({"n", "raised"}, Priority::Sweep);
  queue.add({"n", "raised"}, Priority::Resize, 1h);
  EXPECT_EQ(nextOf(queue), "raised");
  EXPECT_EQ(nextOf(queue), "swept");
  EXPECT_EQ(queue.size(), 1);
}

TEST(WorkQueue, GivesAKeyToOneWorkerAtATime) {
  WorkQueue queue;
  queue.add({"n", "a"});
  EXPECT_EQ(nextOf(queue), "a");
  queue.add({"n", "a"});
  queue.add({"n", "b"});
  EXPECT_EQ(nextOf(queue), "b");
  queue.done({"n", "a"});
  EXPECT_EQ(nextOf(queue), "a");
}

class VmIndexTest : public testing::Test {
 protected:
  /// Whether that queues anything.
  bool put(Kind kind, std::string_view yaml) {
    index_.apply(kind, kube::readChange<VmIndex::Summary>(std::bind_front(&VmIndex::summarize, &index_, kind),
                                                          manifest::parseYaml(yaml).value().root()));
    if (queue_.size() == 0) return false;
    queue_.done({"n1", nextOf(queue_)});
    return true;
  }

  bool putInstance(std::string_view annotations, std::string_view status = "") {
    return put(Kind::Instance, fmt::format("{{metadata: {{namespace: n1, name: vm, annotations: {{{}}}}}, "
                                           "spec: {{domain: {{}}}}, status: {{phase: Running, {}}}}}",
                                           annotations, status));
  }

  bool putPod(std::string_view name, std::string_view status) {
    return put(Kind::Pod, fmt::format("{{metadata: {{namespace: n1, name: {}, ownerReferences: [{{kind: "
                                      "VirtualMachineInstance, name: vm, controller: true}}]}}, "
                                      "spec: {{containers: [{{name: compute}}]}}, status: {{{}}}}}",
                                      name, status));
  }

  WorkQueue queue_;
  VmIndex index_{queue_, {.overhead = true, .guest = true}, [](const api::Instance&) { return false; }};
};

TEST_F(VmIndexTest, QueuesNothingForAVmAtRest) {
  EXPECT_FALSE(putInstance(""));
  EXPECT_FALSE(putPod("a", "phase: Running"));
  EXPECT_FALSE(putInstance("", "nodeName: other"));
}

TEST_F(VmIndexTest, SweepsOnlyWhereAPolicyReachesOrHasLeftGrowth) {
  const auto sweeps = [&](std::string_view selected) {
    index_.sweep([&](std::string_view ns) { return ns == selected; });
    return queue_.size() == 1;
  };
  putInstance("");
  EXPECT_FALSE(sweeps("n2"));
  EXPECT_TRUE(sweeps("n1"));
  putInstance(R"(vmfit.io/ledger: '{"version":1,"base":0,"total":0,"shares":{},"growth":{"policy/a":1}}')");
  ASSERT_EQ(queue_.size(), 0);
  EXPECT_TRUE(sweeps("n2"));
}

TEST_F(VmIndexTest, QueuesAHeldVmOnlyForChangesThatMatter) {
  EXPECT_TRUE(putInstance("kubevirt.io/testWorkloadUpdateMigrationAbortion: vmfit"));
  EXPECT_EQ(index_.totals().held, 1);
  EXPECT_FALSE(putInstance("kubevirt.io/testWorkloadUpdateMigrationAbortion: vmfit", "guestOSInfo: {id: x}"));
}

TEST_F(VmIndexTest, NotesTheVersionOfAChangeThatDoesNotMatter) {
  for (const char* version : {"7", "8"}) {
    EXPECT_FALSE(
        put(Kind::Instance,
            fmt::format(
                "{{metadata: {{namespace: n1, name: vm, resourceVersion: '{}'}}, spec: {{domain: {{}}}}}}",
                version)));
    EXPECT_EQ(index_.versionsOf({"n1", "vm"}).instance, version);
  }
}

TEST_F(VmIndexTest, KeepsWhatItKnewOfAVmiThatCannotBeRead) {
  putInstance("kubevirt.io/testWorkloadUpdateMigrationAbortion: vmfit");
  EXPECT_FALSE(putInstance("", "memory: {guestRequested: lots}"));
  EXPECT_EQ(index_.totals().held, 1);
}

TEST_F(VmIndexTest, AnUnmetShrinkEndsWithItsVmi) {
  putInstance("");
  putPod("a", "phase: Running");
  index_.setShrinkUnmet({"n1", "vm"}, true);
  EXPECT_EQ(index_.totals().unmetShrinks, 1);
  index_.apply(Kind::Instance, {{"n1", "vm"}});
  putInstance("");
  EXPECT_EQ(index_.totals().unmetShrinks, 0);
}

TEST_F(VmIndexTest, ForgetsPodsThatEndOrAreDeleted) {
  for (const char* name : {"a", "b", "c"}) putPod(name, "phase: Running");
  putPod("a", "phase: Succeeded");
  putPod("c", "phase: Running");
  EXPECT_THAT(index_.versionsOf({"n1", "vm"}).pods,
              testing::ElementsAre(testing::Key("b"), testing::Key("c")));
  index_.apply(Kind::Pod, {{"n1", "b"}});
  EXPECT_THAT(index_.versionsOf({"n1", "vm"}).pods, testing::ElementsAre(testing::Key("c")));
}

}  // namespace
}  // namespace vmfit::controller
