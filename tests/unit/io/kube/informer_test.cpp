#include "io/kube/informer.h"

#include <stdexcept>

#include <gmock/gmock.h>

#include "core/base/text.h"
#include "unit/support/scripted_server.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;
using test::reply;
using testing::ElementsAre;

std::string object(std::string_view name, std::string_view data = "ok", int version = 5) {
  return fmt::format(R"({{"metadata":{{"namespace":"n","name":"{}","resourceVersion":"{}"}},"data":"{}"}})",
                     name, version, data);
}

std::string page(const std::vector<std::string>& objects, std::string_view next = "") {
  return reply(200, fmt::format(R"({{"metadata":{{"resourceVersion":"7","continue":"{}"}},"items":[{}]}})",
                                next, joined(objects, ",")));
}

std::string event(std::string_view type, std::string_view content) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, content);
}

Result<std::string> dataOf(const manifest::Value& object) {
  const std::string_view data = object.stringAt("data");
  if (data == "throws") throw std::runtime_error("thrown");
  if (data == "bad") return fail("unreadable");
  return std::string(data);
}

struct Outcome {
  std::vector<std::string> batches;
  std::vector<std::string> states;
  SyncStatus status;
};

Outcome play(std::vector<std::string> script) {
  // A last reply, which shows that the one before it has been dealt with.
  script.push_back(reply(200, "", "Content-Length: 1"));
  test::ScriptedServer server(std::move(script));
  Client client(server.config);
  Outcome outcome;
  const auto changed = [&](std::span<Change<std::string>> changes, const SyncStatus& /*status*/) {
    std::vector<std::string> words;
    for (const auto& each : changes)
      words.push_back(each.key.name + "=" +
                      (each.error ? each.error->message : each.value.value_or("deleted")));
    outcome.batches.push_back(joined(words, " "));
  };
  const auto stateChanged = [&](const SyncStatus& status) { outcome.states.push_back(status.describe()); };
  {
    const Informer<std::string> informer(client, {kPods}, {dataOf, changed, stateChanged},
                                         {.longestPause = 1ms});
    server.requests();
    outcome.status = informer.status();
  }
  return outcome;
}

TEST(Informer, DeliversAListAtOnceAndThenEachEvent) {
  const Outcome outcome =
      play({page({object("a")}, "more"), page({object("b")}),
            reply(200, event("MODIFIED", object("a", "new", 9)) + event("DELETED", object("b", "throws")))});
  EXPECT_THAT(outcome.batches, ElementsAre("a=ok b=ok", "a=new", "b=deleted"));
  EXPECT_EQ(outcome.status.objects, 1);
  EXPECT_EQ(outcome.status.lists, 1);
  EXPECT_EQ(outcome.status.newestVersion, 9);
}

TEST(Informer, ANewListDeletesWhatItLacks) {
  const Outcome outcome =
      play({page({object("a"), object("b", "bad")}), reply(200, event("ADDED", object("c", "ok", 9))),
            page({object("a", "ok", 3), object("d", "ok", 2)}), reply(500, "")});
  EXPECT_THAT(outcome.batches, ElementsAre("a=ok b=unreadable", "c=ok", "a=ok d=ok b=deleted c=deleted"));
  EXPECT_EQ(outcome.status.objects, 2);
  EXPECT_EQ(outcome.status.unreadable, 0);
  EXPECT_EQ(outcome.status.lists, 2);
  EXPECT_EQ(outcome.status.newestVersion, 3);
}

TEST(Informer, HalfAListChangesNothing) {
  const Outcome outcome = play({page({object("a")}), reply(500, ""), page({object("b")}, "more"),
                                reply(410, ""), page({object("c")}), reply(500, "")});
  EXPECT_THAT(outcome.batches, ElementsAre("a=ok", "c=ok a=deleted"));
}

TEST(Informer, AnObjectThatCannotBeReadCostsOnlyItself) {
  const Outcome outcome = play({page({object("a", "bad"), object("b", "throws"), object("c")}),
                                reply(200, event("MODIFIED", object("a")))});
  EXPECT_THAT(outcome.batches, ElementsAre("a=unreadable b=thrown c=ok", "a=ok"));
  EXPECT_EQ(outcome.status.objects, 3);
  EXPECT_EQ(outcome.status.unreadable, 1);
}

TEST(Informer, AKindThatIsRemovedLeavesNoObjects) {
  const Outcome outcome = play({page({object("a")}), reply(404, "")});
  EXPECT_THAT(outcome.batches, ElementsAre("a=ok", "a=deleted"));
  EXPECT_EQ(outcome.states.at(0), "the watch of pods is absent");
  EXPECT_EQ(outcome.status.objects, 0);
}

TEST(Informer, AForbiddenKindHasBeenTriedButNotListed) {
  const Outcome outcome = play({reply(403, "")});
  EXPECT_THAT(outcome.batches, testing::IsEmpty());
  EXPECT_EQ(outcome.states.at(0), "the watch of pods is forbidden");
  EXPECT_TRUE(outcome.status.hasTried());
  EXPECT_FALSE(outcome.status.hasListed());
  EXPECT_FALSE(outcome.status.isCurrent());
}

}  // namespace
}  // namespace vmfit::kube
