// Replies that a real API server gives only rarely, or never, from a scripted one on loopback.

#include "kube/client.h"

#include <array>
#include <future>

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "kube/event.h"
#include "kube/watch.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;
using manifest::Node;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// Gives each connection the next reply and closes it. Later connections get no answer at all.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_, generic, size) | listen(listener_, 8) | getsockname(listener_, generic, &size),
              0);
    config.cluster.server = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    requests_ = std::async(std::launch::async, [this, script = std::move(replies)] { return play(script); });
  }

  ~ScriptedServer() {
    shutdown(listener_, SHUT_RDWR);
    if (requests_.valid()) requests_.wait();
    close(listener_);
  }

  /// Waits for the end of the script.
  std::vector<std::string> requests() {
    if (requests_.wait_for(20s) != std::future_status::ready) shutdown(listener_, SHUT_RDWR);
    return requests_.get();
  }

  Config config;

 private:
  std::vector<std::string> play(const std::vector<std::string>& script) const {
    std::vector<std::string> requests;
    for (const std::string& reply : script) {
      const int connection = accept(listener_, nullptr, nullptr);
      if (connection < 0) break;
      std::string& request = requests.emplace_back();
      receive(connection, request, "\r\n\r\n");
      send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
      shutdown(connection, SHUT_WR);
      receive(connection, request, "until the client closes");
      close(connection);
    }
    return requests;
  }

  static void receive(int connection, std::string& text, std::string_view until) {
    std::array<char, 4096> buffer{};
    for (ssize_t size = 1; size > 0 && text.find(until) == std::string::npos;) {
      size = recv(connection, buffer.data(), buffer.size(), 0);
      if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::future<std::vector<std::string>> requests_;
};

std::string reply(int status, std::string_view body, std::string_view header = "X: y") {
  return fmt::format("HTTP/1.1 {} X\r\n{}\r\nConnection: close\r\n\r\n{}", status, header, body);
}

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
  const auto version = Client(server.config).list({kPods, "vms", "app in (db)"}, [&](const Node& item) {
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

TEST(Client, AsksForSmallerPagesWhenOneIsTooLarge) {
  ScriptedServer server({reply(200, std::string(kMostResponseBytes + 1, ' ')), page("a")});
  EXPECT_TRUE(Client(server.config).list({kPods}, [](const Node& /*item*/) {}));
  EXPECT_THAT(server.requests(), ElementsAre(HasSubstr("limit=500 "), HasSubstr("limit=50 ")));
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
  EXPECT_THAT(client.list({kPods}, [](const Node&) {}).error().message, HasSubstr("not a list of pods"));
  EXPECT_THAT(client.list({kPods}, [](const Node&) {}).error().message, HasSubstr("the same page"));
  EXPECT_THAT(client.get(kPod).error().message, HasSubstr("larger than 64 MiB"));
}

TEST(Client, GivesUpOnASilentServer) {
  ScriptedServer server({});
  server.config.requestTimeout = 50ms;
  EXPECT_THAT(Client(server.config).get(kPod).error().message,
              AllOf(HasSubstr("no answer from"), HasSubstr("timed out")));
}

TEST(Event, ThatRepeatsRaisesTheCount) {
  ScriptedServer server({reply(409, ""), reply(200, R"({"count":4})"), reply(200, "{}")});
  Client client(server.config);
  EXPECT_TRUE(record(client, {.about = kPod, .uid = "u", .reason = "Raised", .message = "to 17Gi"}));
  EXPECT_THAT(server.requests(),
              ElementsAre(AllOf(StartsWith("POST /api/v1/namespaces/vms/events "), HasSubstr(R"("uid":"u")")),
                          StartsWith("GET /api/v1/namespaces/vms/events/db."), HasSubstr(R"({"count":5,)")));
}

/// What a watch's callbacks are told during a script.
std::vector<std::string> watched(ScriptedServer& server, std::vector<std::string>* requests = nullptr) {
  std::vector<std::string> told;
  const auto note = [&](std::string_view what) {
    return [&told, what](const Node& item) {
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

TEST(Watch, ListsAgainWhenItsVersionHasExpired) {
  ScriptedServer server(
      {page("a"),
       reply(200, event("ADDED", object("b")) + event("BOOKMARK", object("")) +
                      event("DELETED", object("a")) +
                      event("ERROR", R"({"kind":"Status","code":410,"message":"too old"})") +
                      event("ADDED", object("late"))),
       page("c"), reply(410, ""), kEnd});
  std::vector<std::string> requests;
  EXPECT_THAT(watched(server, &requests), ElementsAre("listed a", "replace", "synced", "changed b",
                                                      "deleted a", "stale", "listed c", "replace"));
  EXPECT_THAT(requests.at(1),
              HasSubstr("watch=1&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion=7 "));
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
  std::vector<std::string> told = watched(server);
  if (told.back() == "stale") told.pop_back();  // the end of the script, if it was seen in time
  EXPECT_THAT(told,
              ElementsAre("replace", "absent", "forbidden", "listed a", "replace", "replace", "absent"));
}

}  // namespace
}  // namespace vmfit::kube
