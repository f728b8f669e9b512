// Replies that a real API server gives only rarely, or never, from a scripted one on loopback.

#include "io/kube/client.h"

#include <gmock/gmock.h>

#include "io/kube/decoding.h"
#include "io/kube/event.h"
#include "io/kube/lease.h"
#include "io/kube/list_reader.h"
#include "io/kube/watch.h"
#include "unit/support/scripted_server.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;
using manifest::Value;
using test::reply;
using test::ScriptedServer;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string object(std::string_view name) {
  return fmt::format(R"({{"metadata":{{"name":"{}","resourceVersion":"9"}}}})", name);
}

std::string page(std::string_view name, std::string_view next = "") {
  return reply(200, fmt::format(R"({{"metadata":{{"resourceVersion":"7","continue":"{}"}},"items":[{}]}})",
                                next, object(name)));
}

std::string event(std::string_view type, std::string_view content) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, content);
}

const Address kPod{kPods, "vms", "db"};

TEST(Client, FollowsPagesAndGivesItemsTheirKind) {
  ScriptedServer server({page("a", "x/y="), page("b")});
  std::vector<std::string> seen;
  const auto version = Client(server.config).list({kPods, "vms", "app in (db)"}, [&](const Value& item) {
    seen.push_back(fmt::format("{} {} {}", item.stringAt("apiVersion"), item.stringAt("kind"),
                               metadataOf(item, "name")));
  });
  EXPECT_EQ(version.value(), "7");
  EXPECT_THAT(seen, ElementsAre("v1 Pod a", "v1 Pod b"));
  EXPECT_THAT(
      server.requests(),
      ElementsAre(StartsWith("GET /api/v1/namespaces/vms/pods?labelSelector=app%20in%20%28db%29&limit=500 "),
                  HasSubstr("&limit=500&continue=x%2Fy%3D ")));
}

TEST(Client, ReadsAListOfAnyLengthFromTheCacheOfTheServer) {
  const std::string item = fmt::format(R"({{"x":"{}"}},)", std::string(1U << 20U, 'x'));
  std::string items;
  while (items.size() <= kMostResponseBytes) items += item;
  ScriptedServer server(
      {reply(200, R"({"items":[)" + items + R"({}],"metadata":{"continue":"x"}})"), page("a")});
  std::size_t seen = 0;
  EXPECT_EQ(Client(server.config)
                .list({kPods}, [&](const Value& /*item*/) { ++seen; }, {}, {.cached = true})
                .value(),
            "7");
  EXPECT_EQ(seen, items.size() / item.size() + 2);
  EXPECT_THAT(server.requests(),
              ElementsAre(HasSubstr("?limit=500&resourceVersion=0 "), HasSubstr("?limit=500&continue=x ")));
}

TEST(Client, ReadsABrokenPageAgainUnlessItHasPassedAnItemOn) {
  const std::string padding(manifest::kLookahead, ' ');
  ScriptedServer server({reply(200, R"({"items":[{)" + padding, "Content-Length: 999"), page("a"),
                         reply(200, R"({"items":[{},)" + padding, "Content-Length: 999")});
  Client client(server.config);
  int seen = 0;
  EXPECT_TRUE(client.list({kPods}, [&](const Value& /*item*/) { ++seen; }));
  EXPECT_TRUE(client.list({kPods}, [&](const Value& /*item*/) { ++seen; }).error().isTransient());
  EXPECT_EQ(seen, 2);
}

TEST(Client, LetsWhatAVisitorThrowsThrough) {
  ScriptedServer server({reply(200, R"({"items":[{},)" + std::string(manifest::kLookahead, ' ') + "{}]}")});
  EXPECT_THROW(std::ignore =
                   Client(server.config).list({kPods}, [](const Value& /*item*/) { throw std::bad_alloc(); }),
               std::bad_alloc);
}

TEST(ListReader, FindsTheSameItemsWhereverThePiecesEnd) {
  const std::string tricky =
      R"({"metadata":{"name":"a\"],\\"},"items":[1,2],"x":")" + std::string(300, '#') + "\"}";
  const std::string list =
      fmt::format(R"({{"kind":"items", "items": [ {0},{1}{0} , {2}],"metadata":{{"continue":"z"}}}}{1})",
                  tricky, "\n", object("b"));
  for (std::size_t size = 1; size <= list.size(); ++size) {
    std::vector<std::string> names;
    ListReader reader([&](const Value& item) { names.emplace_back(metadataOf(item, "name")); });
    for (std::size_t at = 0; at < list.size(); at += size) ASSERT_TRUE(reader.feed(list.substr(at, size)));
    ASSERT_EQ(metadataOf(reader.finish().value().root(), "continue"), "z");
    ASSERT_THAT(names, ElementsAre("a\"],\\", "a\"],\\", "b")) << size;
  }
}

TEST(ListReader, RefusesAListThatEndsEarlyAndAnItemWithoutEnd) {
  for (const char* cut : {"", R"({"items":[)", R"({"items":[{},)", R"({"items":[{}])", R"({"items":[{]})"}) {
    ListReader reader([](const Value& /*item*/) {});
    EXPECT_FALSE(reader.feed(cut).and_then([&] { return reader.finish(); })) << cut;
  }
  ListReader reader([](const Value& /*item*/) {});
  EXPECT_THAT(reader.feed(R"({"items":[")" + std::string(17U << 20U, 'x')).error().message,
              HasSubstr("larger than 16 MiB"));
}

TEST(Client, GoesOnAfterAnEmptyPageAndTakesNullForNoItems) {
  ScriptedServer server({reply(200, R"({"metadata":{"continue":"x"},"items":[]})"), page("a", "y"),
                         reply(200, R"({"metadata":{"resourceVersion":"7"},"items":null})")});
  int seen = 0;
  EXPECT_EQ(Client(server.config).list({kPods}, [&](const Value& /*item*/) { ++seen; }).value(), "7");
  EXPECT_EQ(seen, 1);
}

TEST(Client, ReadsAgainOnceAfterABrokenConnectionButDoesNotWriteAgain) {
  const std::string cut = reply(200, "{", "Content-Length: 2");
  ScriptedServer server({cut, reply(200, "{}"), "", "", cut, reply(404, "")});
  Client client(server.config);
  EXPECT_TRUE(client.get(kPod));
  EXPECT_TRUE(client.get(kPod).error().isTransient());
  EXPECT_TRUE(client.create(kPods, "vms", "{}").error().isTransient());
  EXPECT_TRUE(client.get(kPod).error().isNotFound());
}

TEST(Client, KeepsEachWarningOnce) {
  const std::string warned =
      reply(200, "{}", "Warning: 299 - \"a \\\"b\\\" \\\\\"\r\nwarning: 299 - \"c\"\r\nWarning: 110 - \"d\"");
  ScriptedServer server({warned, warned});
  Client client(server.config);
  EXPECT_TRUE(client.get(kPod) && client.get(kPod));
  EXPECT_THAT(client.takeWarnings(), ElementsAre("a \"b\" \\", "c"));
  EXPECT_THAT(client.takeWarnings(), ElementsAre());
}

/// As deep as the API server allows, with brackets and quotes in its strings.
std::string deepObject() {
  return R"({"x":)" + std::string(9000, '[') + R"("]\"]\\")" + std::string(9000, ']') +
         R"(,"metadata":{"name":"[deep\\"}})";
}

TEST(Decoding, DropsOnlyWhatIsTooDeep) {
  const manifest::Document document = decodeObjects(deepObject()).value();
  EXPECT_EQ(metadataOf(document.root(), "name"), "[deep\\");
  std::size_t depth = 0;
  for (const Value* node = &document.root(); node->type != Value::Type::Null; node = &node->children.front())
    ++depth;
  EXPECT_EQ(depth, manifest::kMostDepth);
  EXPECT_FALSE(decodeObjects(std::string(9000, '[')));
  EXPECT_FALSE(decodeObjects("]]" + deepObject()));
}

TEST(Client, ANameCannotReachAnotherObject) {
  ScriptedServer server({reply(200, "{}")});
  Client client(server.config);
  for (const char* name : {"", ".", ".."})
    EXPECT_THAT(client.remove({kPods, "vms", name}).error().message,
                HasSubstr("cannot be the name of a Pod"));
  EXPECT_TRUE(client.remove({kPods, "vms", "../../nodes/a?x"}));
  EXPECT_THAT(server.requests(),
              ElementsAre(StartsWith("DELETE /api/v1/namespaces/vms/pods/..%2F..%2Fnodes%2Fa%3Fx ")));
}

TEST(Client, PatchesASubresourceAsAnotherUser) {
  ScriptedServer server({reply(200, "{}")});
  server.config.user.as = {.user = "ann\r\nX-Injected: 1", .groups = {"ops"}, .extra = {{"a/b", "c"}}};
  EXPECT_TRUE(
      Client(server.config)
          .patch({kPods, "vms", "db", "resize"}, PatchType::StrategicMerge, "{\"a\":1}", DryRun::Yes));
  EXPECT_THAT(
      server.requests(),
      ElementsAre(AllOf(StartsWith("PATCH /api/v1/namespaces/vms/pods/db/resize?dryRun=All "),
                        HasSubstr("Content-Type: application/strategic-merge-patch+json"),
                        HasSubstr("Impersonate-Group: ops\r\n"), HasSubstr("Impersonate-Extra-a%2Fb: c\r\n"),
                        testing::Not(HasSubstr("\nX-Injected")), testing::EndsWith("\r\n{\"a\":1}"))));
}

TEST(Client, RepeatsOnlyWhatTheServerAsksItTo) {
  ScriptedServer server({reply(429, "", "Retry-After: 1"), reply(401, ""), reply(200, object("db")),  //
                         reply(401, ""), reply(401, ""),                                              //
                         reply(500, ""),                                                              //
                         reply(429, "", "Retry-After: 600"),                                          //
                         reply(302, "", "Location: /elsewhere")});
  Client client(server.config);
  EXPECT_EQ(metadataOf(client.get(kPod).value().root(), "name"), "db");
  for (const int code : {401, 500, 429, 302}) EXPECT_EQ(client.get(kPod).error().code, code);
  EXPECT_EQ(server.requests().size(), 8U);
}

TEST(Client, ErrorsAreTypedAndPrintable) {
  ScriptedServer server(
      {reply(409, R"({"kind":"Status","reason":"AlreadyExists","message":"taken\u001b[2J"})"),
       reply(502, std::string(100'000, 'x')), reply(200, "<html>"), reply(200, "{}"), page("a", "x"),
       page("a", "x"), reply(200, std::string(kMostResponseBytes + 1, ' '))});
  Client client(server.config);
  const ApiError conflict = client.create(kPods, "vms", "{}").error();
  EXPECT_TRUE(conflict.isConflict());
  EXPECT_EQ(conflict.reason, "AlreadyExists");
  EXPECT_EQ(conflict.message, "taken\\x1b[2J");
  EXPECT_EQ(client.get(kPod).error().message, "the server answered 502: " + std::string(200, 'x'));
  EXPECT_THAT(client.get(kPod).error().message, HasSubstr("cannot be read"));
  EXPECT_THAT(client.list({kPods}, [](const Value&) {}).error().message, HasSubstr("not a list of pods"));
  EXPECT_THAT(client.list({kPods}, [](const Value&) {}).error().message, HasSubstr("the same page"));
  EXPECT_THAT(client.get(kPod).error().message, HasSubstr("larger than 64 MiB"));
}

TEST(Client, GivesUpOnASilentServer) {
  ScriptedServer server({});
  server.config.requestTimeout = 50ms;
  EXPECT_THAT(Client(server.config).get(kPod).error().message,
              AllOf(HasSubstr("no answer from"), HasSubstr("timed out")));
  EXPECT_THAT(Client(server.config).list({kPods}, {}).error().message, HasSubstr("timed out"));
}

TEST(Event, ThatRepeatsRaisesTheCount) {
  ScriptedServer server({reply(409, ""), reply(200, R"({"count":4})"), reply(200, "{}")});
  Client client(server.config);
  EXPECT_TRUE(record(client, {.about = kPod, .uid = "u", .reason = "Raised", .message = "to 17Gi"}));
  EXPECT_THAT(server.requests(),
              ElementsAre(AllOf(StartsWith("POST /api/v1/namespaces/vms/events "), HasSubstr(R"("uid":"u")")),
                          StartsWith("GET /api/v1/namespaces/vms/events/db."), HasSubstr(R"({"count":5,)")));
}

TEST(Lease, IsNotTakenOnTheWordOfAnotherClock) {
  ScriptedServer server({reply(200, R"({"metadata":{"resourceVersion":"3"},"spec":{"holderIdentity":"other",
      "leaseDurationSeconds":3600,"renewTime":"1999-01-01T00:00:00.000000Z"}})")});
  LeaseCandidate candidate(Client(server.config), "ns", "lease", 15s);
  EXPECT_TRUE(candidate.campaign());
  EXPECT_FALSE(candidate.leads());
}

TEST(Lease, ARequestThatHangsIsGivenUpWhateverTheClientsLimit) {
  ScriptedServer server({});
  server.config.requestTimeout = 0s;
  LeaseCandidate candidate(Client(server.config), "ns", "lease", 3s);
  EXPECT_THAT(candidate.campaign().error().message, HasSubstr("timed out"));
}

/// What a watch's callbacks are told during a script.
std::vector<std::string> watched(ScriptedServer& server, std::vector<std::string>* requests = nullptr) {
  std::vector<std::string> told;
  const auto note = [&](std::string_view what) {
    return [&told, what](const Value& item) {
      told.push_back(fmt::format("{} {}", what, metadataOf(item, "name")));
    };
  };
  Client client(server.config);
  auto watch = std::make_unique<Watch>(
      client, Query{kPods},
      WatchCallbacks{
          .listed = note("listed"),
          .listFinished = [&] { told.emplace_back("replace"); },
          .changed = note("changed"),
          .deleted = note("deleted"),
          .stateChanged = [&](WatchState state, std::string_view) { told.emplace_back(nameOf(state)); }},
      WatchOptions{.longestPause = 1ms});
  const std::vector<std::string> received = server.requests();
  watch.reset();
  if (requests) *requests = received;
  return told;
}

/// A last reply, which shows that the one before it has been dealt with.
const std::string kEnd = reply(200, "", "Content-Length: 1");

TEST(Watch, ListsAgainWhenItsVersionHasExpiredAndIsStaleOnlyIfThatDoesNotHelp) {
  ScriptedServer server(
      {page("a"),
       reply(200, event("ADDED", object("b")) + event("BOOKMARK", object("")) +
                      event("DELETED", object("a")) +
                      event("ERROR", R"({"kind":"Status","code":410,"message":"too old"})") +
                      event("ADDED", object("late"))),
       page("c"), reply(410, ""), kEnd});
  std::vector<std::string> requests;
  EXPECT_THAT(watched(server, &requests), ElementsAre("listed a", "replace", "synced", "changed b",
                                                      "deleted a", "listed c", "replace", "stale"));
  EXPECT_THAT(requests.at(1),
              HasSubstr("watch=1&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion=7 "));
}

TEST(Watch, ResumesWhenThrottledButListsWhenItsVersionIsOfTheFuture) {
  ScriptedServer server(
      {page("a"), reply(429, ""),
       reply(200, event("ERROR", R"({"kind":"Status","code":504,"message":"Too large resource version"})")),
       page("b"), kEnd});
  std::vector<std::string> requests;
  std::vector<std::string> told = watched(server, &requests);
  told.resize(7);
  EXPECT_THAT(told, ElementsAre("listed a", "replace", "starting", "synced", "stale", "listed b", "replace"));
  EXPECT_EQ(requests.at(2), requests.at(1));
  EXPECT_EQ(requests.at(3), requests.at(0));
}

TEST(Watch, IsNotStoppedByADeeplyNestedObject) {
  ScriptedServer server(
      {reply(200, R"({"items":[)" + deepObject() + "]}"), reply(200, event("ADDED", deepObject())), kEnd});
  std::vector<std::string> told = watched(server);
  told.resize(4);
  EXPECT_THAT(told, ElementsAre("listed [deep\\", "replace", "synced", "changed [deep\\"));
}

TEST(Watch, NeverPassesOnHalfAListOrHalfAnEvent) {
  ScriptedServer server(
      {page("a", "x"), reply(410, ""), page("b"), reply(200, R"({"type":"ADDED","object":{"metad)"), kEnd});
  EXPECT_THAT(watched(server), ElementsAre("listed a", "starting", "listed b", "replace", "synced", "stale"));
}

TEST(Watch, StopsWhileARequestHangs) {
  ScriptedServer server({page("a")});
  Client client(server.config);
  const Watch watch(client, {kPods}, {}, {.period = 24h});
  EXPECT_EQ(server.requests().size(), 1U);
  EXPECT_EQ(watch.state(), WatchState::Starting);
}

TEST(Watch, TellsAnAbsentKindFromAForbiddenOne) {
  ScriptedServer server(
      {reply(404, ""), reply(404, ""), reply(403, ""), reply(403, ""), page("a"), reply(404, ""), kEnd});
  EXPECT_THAT(watched(server),
              ElementsAre("replace", "absent", "forbidden", "listed a", "replace", "replace", "absent"));
}

}  // namespace
}  // namespace vmfit::kube
