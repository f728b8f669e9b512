#include "io/daemon/server.h"

#include <array>
#include <future>
#include <list>

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include "io/daemon/log.h"
#include "io/daemon/request_reader.h"
#include "io/kube/client.h"

namespace vmfit::daemon {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Peer {
 public:
  explicit Peer(std::uint16_t port) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    const timeval timeouts{20};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeouts, sizeof timeouts);
  }
  Peer(const Peer&) = delete;
  ~Peer() { close(socket_); }

  const Peer& say(std::string_view bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return *this;
  }

  /// Up to this text, or else to the end of the connection, which reads as "<closed>".
  std::string hear(std::string_view until = "<closed>") const {
    std::string text;
    std::array<char, 4096> buffer{};
    while (text.find(until) == std::string::npos) {
      const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
      if (size <= 0) return text + (size == 0 ? "<closed>" : "<error>");
      text.append(buffer.data(), static_cast<std::size_t>(size));
    }
    return text;
  }

  int descriptor() const { return socket_; }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

std::string post(std::string_view body, std::size_t missing = 0) {
  return fmt::format("POST /echo?x=1 HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", body.size() + missing, body);
}

Response echo(const Request& request) {
  if (request.body == "throw") throw std::runtime_error("on purpose");
  return {200, fmt::format("{}[{}]", request.path, request.body)};
}

Server start(Limits limits = {}, Metrics* metrics = nullptr, const Handler& handler = echo) {
  return Server::start({.address = "127.0.0.1:0", .metrics = metrics, .limits = limits}, handler).value();
}

RC_GTEST_PROP(RequestReader, GivesOneResultHoweverTheBytesAreSplit, (const std::string& body, bool chunked)) {
  RC_PRE(!body.empty());
  const std::string request =
      chunked
          ? fmt::format("POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n",
                        body.size(), body)
          : post(body);
  const std::string wire = request + "NEXT";
  const Limits limits;
  std::size_t inUse = 0;
  RequestReader reader(limits, inUse);
  std::string input;
  std::size_t sent = 0;
  while (!reader.isDone() && sent < wire.size()) {
    const std::string piece = wire.substr(sent, *rc::gen::inRange<std::size_t>(1, 40));
    sent += piece.size();
    input += piece;
    std::string_view rest = input;
    RC_ASSERT(!reader.consume(rest));
    input = std::string(rest);
  }
  RC_ASSERT(reader.request().path == "/echo");
  RC_ASSERT(reader.request().body == body);
  RC_ASSERT(input + wire.substr(sent) == "NEXT");
}

TEST(RequestReader, LargeBodiesShareABudgetThatOrdinaryOnesDoNotNeed) {
  const Limits limits{.ordinaryBodyBytes = 10, .largeBodiesBytes = 100};
  std::size_t inUse = 0;
  const auto statusOf = [](RequestReader& reader, const std::string& wire) {
    std::string_view input = wire;
    return reader.consume(input).value_or(Refusal{200}).status;
  };
  {
    std::list<RequestReader> readers;
    EXPECT_EQ(statusOf(readers.emplace_back(limits, inUse), post("", 1'000'000)), 200);  // only announced
    EXPECT_EQ(statusOf(readers.emplace_back(limits, inUse), post(std::string(90, 'x'), 1)), 200);
    EXPECT_EQ(statusOf(readers.emplace_back(limits, inUse), post(std::string(11, 'x'))), 503);
    EXPECT_EQ(statusOf(readers.emplace_back(limits, inUse), post(std::string(10, 'x'))), 200);
  }
  EXPECT_EQ(inUse, 0U);
}

TEST(Server, KeepsAConnectionAndAnswersInOrder) {
  const Server server = start();
  const Peer peer(server.port());
  EXPECT_THAT(peer.say(post("a") + post("b")).hear("[b]"),
              HasSubstr("keep-alive\r\n\r\n/echo[a]HTTP/1.1 200 OK"));
  EXPECT_THAT(peer.say(post("throw")).hear("error"), StartsWith("HTTP/1.1 500"));
  EXPECT_THAT(
      peer.say("POST /c HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n").hear("\r\n\r\n"),
      StartsWith("HTTP/1.1 100"));
  EXPECT_THAT(peer.say("c").hear("]"), EndsWith("/c[c]"));
  EXPECT_THAT(peer.say("HEAD / HTTP/1.0\r\n\r\n").hear(), EndsWith("Connection: close\r\n\r\n<closed>"));
}

TEST(Server, RefusesWhatBreaksALimitAndCountsIt) {
  Metrics metrics;
  const Server server = start({.bodyBytes = 1000, .headerBytes = 200, .transfer = 300ms}, &metrics);
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::string longLine(300, 'x');
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\x16\x03\x01 not HTTP\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
      {post("", 1001), "413"},
      {post(std::string(1'000'000, 'x')), "413"},
      {chunked + "3e9\r\n", "413"},
      {"GET / HTTP/1.1\r\nX: " + longLine + "\r\n\r\n", "431"},
      {chunked + "1;" + longLine, "431"},
      {post("slow", 1), "408"},
      {"GET / HT", "408"}};
  for (const auto& [wire, status] : cases)
    EXPECT_THAT(Peer(server.port()).say(wire).hear(),
                AllOf(StartsWith("HTTP/1.1 " + status), EndsWith("<closed>")))
        << wire.substr(0, 80);
  EXPECT_THAT(Peer(server.port()).say(post(std::string(1000, 'x'))).hear("]"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(metrics.render(), HasSubstr("vmfit_http_refused_total{cause=\"body-too-large\"} 3"));
}

TEST(Server, ClosesAnIdleConnection) {
  const Server server = start({.idle = 10ms});
  EXPECT_EQ(Peer(server.port()).hear(), "<closed>");
}

TEST(Server, IdleConnectionsCannotLockAWorkingClientOut) {
  const Server server = start({.connections = 3});
  const Peer worker(server.port());
  EXPECT_THAT(worker.say(post("a")).hear("]"), EndsWith("[a]"));
  std::list<Peer> idlers;
  for (int count = 0; count < 10; ++count) idlers.emplace_back(server.port());

  EXPECT_EQ(idlers.front().hear(), "<closed>");
  EXPECT_THAT(Peer(server.port()).say(post("b")).hear("]"), EndsWith("[b]"));
  EXPECT_THAT(worker.say(post("c")).hear("]"), EndsWith("[c]"));
}

TEST(Server, ALargeRequestDoesNotDelayOrdinaryOnes) {
  std::promise<void> entered;
  std::promise<void> released;
  const Server server = start({.ordinaryBodyBytes = 4}, nullptr, [&](const Request& request) {
    if (request.body == "large") {
      entered.set_value();
      released.get_future().wait();
    }
    return echo(request);
  });
  const Peer large(server.port());
  large.say(post("large"));
  entered.get_future().wait();
  EXPECT_THAT(Peer(server.port()).say(post("a")).hear("]"), EndsWith("[a]"));
  released.set_value();
  EXPECT_THAT(large.hear("]"), EndsWith("[large]"));
}

TEST(Server, DrainsWithoutLosingARequest) {
  std::optional<Server> server(start());
  const Peer kept(server->port());
  const Peer halfway(server->port());
  const Peer idle(server->port());
  for (const Peer* peer : {&kept, &halfway, &idle}) peer->say(post("a")).hear("]");
  halfway.say(post("hal", 1));

  server->drain();
  EXPECT_THAT(kept.say(post("b")).hear(), EndsWith("Connection: close\r\n\r\n/echo[b]<closed>"));
  [[maybe_unused]] const auto stopped = std::async(std::launch::async, [&] { server.reset(); });
  EXPECT_EQ(idle.hear(), "<closed>");
  EXPECT_THAT(halfway.say("f").hear(), EndsWith("[half]<closed>"));
}

TEST(Server, SaysWhyItCannotListen) {
  const Server first = start();
  const auto errorOf = [](const std::string& address) {
    return Server::start({address}, echo).error().message;
  };
  EXPECT_THAT(errorOf(fmt::format("127.0.0.1:{}", first.port())), HasSubstr("Address already in use"));
  for (const char* bad : {"", "8443", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:1x"})
    EXPECT_THAT(errorOf(bad), HasSubstr("is not an address"));
}

TEST(Tls, ANewCertificateLeavesOpenConnectionsAlone) {
  const std::vector<std::string> names{"api.test"};
  const auto now = std::chrono::system_clock::now();
  const KeyPair first = issueSelfSigned(names, {now - 1h, now + 1h}).value();
  const KeyPair second = issueSelfSigned(names, {now - 1h, now + 2h}).value();
  TlsIdentity identity;
  const Server server = Server::start({"127.0.0.1:0", &identity}, echo).value();
  const auto trusting = [&](const KeyPair& pair, const std::string& name = "api.test") {
    return kube::Client(
        kube::Config{{fmt::format("https://127.0.0.1:{}", server.port()), name, "", {pair.certificate}}});
  };
  const kube::HttpRequest request{.path = "/"};
  EXPECT_FALSE(trusting(first).send(request));  // no certificate yet

  EXPECT_EQ(identity.use(first), true);
  EXPECT_EQ(identity.use(first), false);
  kube::Client early = trusting(first);
  EXPECT_TRUE(early.send(request));
  EXPECT_FALSE(trusting(first, "other.test").send(request));

  EXPECT_THAT(identity.use({second.certificate, first.key}).error().message, HasSubstr("does not belong"));
  EXPECT_THAT(identity.use({"garbage", first.key}).error().message, HasSubstr("cannot be read"));
  EXPECT_TRUE(trusting(first).send(request));

  EXPECT_EQ(identity.use(second), true);
  EXPECT_TRUE(early.send(request));
  EXPECT_TRUE(trusting(second).send(request));
  EXPECT_FALSE(trusting(first).send(request));
}

TEST(Tls, RecordsThatArriveTogetherAreAllAnswered) {
  const auto now = std::chrono::system_clock::now();
  TlsIdentity identity;
  ASSERT_TRUE(
      identity.use(issueSelfSigned(std::vector<std::string>{"a.test"}, {now - 1h, now + 1h}).value()));
  const Server server = Server::start({"127.0.0.1:0", &identity}, echo).value();
  const Peer peer(server.port());
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const std::shared_ptr<SSL> tls(SSL_new(context.get()), SSL_free);
  SSL_set_fd(tls.get(), peer.descriptor());
  ASSERT_EQ(SSL_connect(tls.get()), 1);

  const auto cork = [&](int on) { setsockopt(peer.descriptor(), IPPROTO_TCP, TCP_CORK, &on, sizeof on); };
  const std::string large(40'000, 'x');
  cork(1);
  for (const std::string& request :
       {post("a"), post("b"), post(large), std::string("GET /c HTTP/1.0\r\n\r\n")})
    SSL_write(tls.get(), request.data(), static_cast<int>(request.size()));
  cork(0);

  std::string replies;
  std::array<char, 4096> buffer{};
  for (std::size_t size = 0; SSL_read_ex(tls.get(), buffer.data(), buffer.size(), &size) == 1;)
    replies.append(buffer.data(), size);
  EXPECT_THAT(replies, AllOf(HasSubstr("[a]"), HasSubstr("[b]"), HasSubstr(large), EndsWith("/c[]")));
  EXPECT_EQ(SSL_get_shutdown(tls.get()), SSL_RECEIVED_SHUTDOWN) << "it ends with a close_notify";
}

TEST(Certificate, CoversItsNamesAndNoOthers) {
  using Names = std::vector<std::string>;
  const kube::Time from = kube::fromUnixSeconds(1'800'000'000);
  const KeyPair pair = issueSelfSigned(Names{"a.svc", "127.0.0.1"}, {from, from + 1h}).value();
  EXPECT_EQ(inspect(pair, Names{"127.0.0.1", "a.svc"}).value().until, from + 1h);
  EXPECT_EQ(inspect(pair, Names{"b.svc"}).error().message, "the certificate is not for b.svc");
}

TEST(Status, ReportsReadinessAndSeriesThatComeAndGo) {
  Metrics metrics;
  std::atomic<bool> ready = false;
  metrics.onScrape([&](Scrape& scrape) {
    if (!ready) scrape.gauge({"waiting", "Help."}, {{"for", "a\"b"}}, 2);
  });
  const Server server = serveStatus("127.0.0.1:0", metrics, [&]() -> Result<void> {
                          if (ready) return {};
                          return fail("still listing");
                        }).value();
  const auto get = [&](std::string_view path) {
    return Peer(server.port()).say(fmt::format("GET {} HTTP/1.0\r\n\r\n", path)).hear();
  };
  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(get("/readyz"), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("still listing")));
  EXPECT_THAT(get("/metrics"),
              AllOf(HasSubstr("waiting{for=\"a\\\"b\"} 2"), HasSubstr("process_resident_memory_bytes")));
  ready = true;
  EXPECT_THAT(get("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(get("/metrics"), Not(HasSubstr("waiting")));
}

TEST(Log, IsOneLineOfJson) {
  testing::internal::CaptureStderr();
  log(Level::Debug, "dropped");
  log(Level::Warning, "kept", {{"name", "a\nb\x1b"}, {"count", 3}});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(StartsWith(R"({"time":"2)"),
                    EndsWith(R"(Z","level":"warning","message":"kept","name":"a\nb\u001b","count":"3"})"
                             "\n"),
                    Not(HasSubstr("dropped"))));
}

}  // namespace
}  // namespace vmfit::daemon
