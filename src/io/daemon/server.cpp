#include "io/daemon/server.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <list>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <sys/resource.h>
#include <sys/socket.h>

#include "io/daemon/listener.h"
#include "io/daemon/log.h"
#include "io/daemon/request_reader.h"

namespace vmfit::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Socket = asio::posix::stream_descriptor;
using Wait = Stream::Wait;
/// GCC 12 miscompiles `co_await` inside larger expressions, so each result here is stored first.
template <typename T>
using Task = asio::awaitable<T>;

/// One timer looks at all deadlines this often, which is cheaper than a timer for each request.
constexpr auto kSweepInterval = 100ms;
/// Closing a socket that has unread input resets it, and the client may lose the response.
constexpr auto kLinger = 1s;

/// A handshake under way holds several times the memory of a connection, so a crowd takes turns. All
/// places are given out anew at each sweep, so that clients which stall cannot keep them.
class HandshakeGate {
 public:
  static constexpr int kPlaces = 8;

  explicit HandshakeGate(asio::io_context& context) : queue_(context, Clock::time_point::max()) {}

  Task<void> enter() {
    boost::system::error_code admitted;
    if (free_ > 0)
      --free_;
    else
      co_await queue_.async_wait(asio::redirect_error(asio::use_awaitable, admitted));
  }

  void admit(int count) {
    while (count > 0 && queue_.cancel_one() > 0) --count;
    free_ = std::min(free_ + count, kPlaces);
  }

 private:
  asio::steady_timer queue_;  // never expires
  int free_ = kPlaces;
};

struct Connection {
  Connection(asio::io_context& context, int descriptor, const TlsIdentity* identity)
      : socket(context, descriptor), stream(descriptor, identity) {}

  void allow(Clock::duration duration) {
    deadline = Clock::now() + duration;
    interrupted = false;
  }

  void interrupt() {
    interrupted = true;
    socket.cancel();
  }

  /// Always lets other connections take a turn. False if this one has ended or run out of time.
  Task<bool> wait(Wait event) {
    if (event == Wait::Closed || interrupted) co_return false;
    boost::system::error_code error;
    if (event == Wait::Nothing)
      co_await asio::post(socket.get_executor(), asio::use_awaitable);
    else
      co_await socket.async_wait(event == Wait::Readable ? Socket::wait_read : Socket::wait_write,
                                 asio::redirect_error(asio::use_awaitable, error));
    co_return !error && !interrupted;
  }

  Task<bool> handshake(HandshakeGate& gate) {
    bool alive = co_await wait(Wait::Readable);
    if (!alive) co_return false;
    co_await gate.enter();
    Wait event = stream.handshake().wait;
    const bool holdsPlace = stream.hasAnswered();
    if (!holdsPlace) gate.admit(1);
    while (alive && event != Wait::Nothing) {
      alive = co_await wait(event);
      if (alive) event = stream.handshake().wait;
    }
    if (holdsPlace) gate.admit(1);
    co_return alive;
  }

  /// Adds to `input`, by way of a buffer that all connections share.
  Task<bool> read(std::span<char> scratch) {
    Stream::Progress progress{0, stream.hasBuffered() ? Wait::Nothing : Wait::Readable};
    while (progress.bytes == 0) {
      const bool alive = co_await wait(progress.wait);
      if (!alive) co_return false;
      progress = stream.read(scratch);
    }
    // A request comes as several records. Taking turns between them would keep every buffer in use at once.
    std::size_t size = progress.bytes;
    while (progress.bytes > 0 && size < scratch.size() && stream.hasBuffered()) {
      progress = stream.read(scratch.subspan(size));
      size += progress.bytes;
    }
    input.append(scratch.data(), size);
    co_return true;
  }

  Task<bool> awaitRequest(std::span<char> scratch) {
    return input.empty() ? read(scratch) : wait(Wait::Nothing);
  }

  Task<bool> write(std::string bytes) {
    for (std::string_view rest = bytes; !rest.empty();) {
      const Stream::Progress progress = stream.write(rest);
      rest.remove_prefix(progress.bytes);
      if (progress.wait == Wait::Nothing) continue;
      const bool alive = co_await wait(progress.wait);
      if (!alive) co_return false;
    }
    co_return true;
  }

  Socket socket;
  Stream stream;
  std::string input;  // received, and not yet parsed
  Clock::time_point deadline = Clock::time_point::max();
  Clock::time_point lastUseful = Clock::now();
  bool hasServed = false;
  bool interrupted = false;
  bool evicted = false;
};

}  // namespace

/// All but the handling of large requests happens on one thread.
class Server::Loop {
 public:
  Loop(ServerOptions options, Handler handler, const Listener& listener)
      : port(listener.port),
        options_(std::move(options)),
        handler_(std::move(handler)),
        listener_(context_, listener.socket) {
    asio::co_spawn(context_, acceptAll(), asio::detached);
    asio::co_spawn(context_, sweep(), asio::detached);
    thread_ = std::thread([this] { context_.run(); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a thread that cannot be stopped must end the process
  ~Loop() {
    draining = true;
    asio::post(context_, [this] {
      while (acceptOne()) {
      }
      listener_.close();
      stoppedAt_ = Clock::now();
    });
    thread_.join();
  }

  const std::uint16_t port;
  std::atomic<bool> draining = false;
  std::atomic<std::size_t> open = 0;

 private:
  Task<void> acceptAll() {
    asio::steady_timer pause(context_);
    while (listener_.is_open()) {
      co_await listener_.async_wait(Socket::wait_read, asio::use_awaitable);
      if (acceptOne() || errno == EAGAIN) continue;
      pause.expires_after(kSweepInterval);  // out of descriptors or memory
      co_await pause.async_wait(asio::use_awaitable);
    }
  }

  bool acceptOne() {
    const int socket = accept4(listener_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) return false;
    if (connections_.size() >= options_.limits.connections) evictOne();
    const auto connection = connections_.emplace(connections_.end(), context_, socket, options_.identity);
    ++open;
    asio::co_spawn(context_, converse(*connection), [this, connection](const std::exception_ptr& /*fault*/) {
      connections_.erase(connection);
      --open;
    });
    return true;
  }

  /// Refusing the newcomer instead would let anyone lock the API server out with idle connections.
  void evictOne() {
    const auto victim = std::ranges::min_element(connections_, {}, [](const Connection& connection) {
      return std::tuple(connection.evicted, connection.hasServed, connection.lastUseful);
    });
    victim->evicted = true;
    shutdown(victim->socket.native_handle(), SHUT_RDWR);
    count("too-many-connections");
  }

  Task<void> sweep() {
    asio::steady_timer timer(context_);
    while (!stoppedAt_ || !connections_.empty()) {
      timer.expires_after(kSweepInterval);
      co_await timer.async_wait(asio::use_awaitable);
      handshakes_.admit(HandshakeGate::kPlaces);
      const Clock::time_point now = Clock::now();
      const bool closeIdle = stoppedAt_ && now > *stoppedAt_ + kLinger;
      for (Connection& connection : connections_) {
        const bool idle = connection.deadline > now + options_.limits.transfer;
        if (connection.deadline < now || (closeIdle && idle)) connection.interrupt();
      }
    }
  }

  Task<void> converse(Connection& connection) {
    connection.allow(options_.limits.transfer);
    bool secured = true;
    if (options_.identity) secured = co_await connection.handshake(handshakes_);
    if (!secured) {
      count("handshake");
      co_return;
    }
    for (bool more = true; more;) {
      connection.allow(options_.limits.idle);
      const bool begun = co_await connection.awaitRequest(scratch_);
      if (!begun) co_return;
      more = co_await exchange(connection);
    }
    connection.stream.finishWriting();
    connection.allow(kLinger);
    for (bool more = true; more; connection.input.clear()) more = co_await connection.read(scratch_);
  }

  /// One request and its response. False if the connection is to end.
  Task<bool> exchange(Connection& connection) {
    RequestReader reader(options_.limits, largeBytesInUse_);
    connection.allow(options_.limits.transfer);
    const std::optional<Refusal> refusal = co_await receive(connection, reader);
    const Request& request = reader.request();
    Response response;
    if (refusal) {
      count(refusal->cause);
      response = {refusal->status, refusal->message + "\n"};
    } else if (request.body.size() > options_.limits.ordinaryBodyBytes ||
               (options_.mayBlock && options_.mayBlock(request))) {
      response = co_await asio::co_spawn(largeRequests_, handleLater(request), asio::use_awaitable);
    } else {
      response = handle(request);
    }
    connection.hasServed = connection.hasServed || response.status == 200;
    connection.lastUseful = Clock::now();

    const bool keepAlive = !refusal && reader.keepsAlive() && !draining;
    connection.allow(options_.limits.transfer);
    const bool written = co_await connection.write(encode(response, keepAlive, request.method != "HEAD"));
    co_return written&& keepAlive;
  }

  Task<std::optional<Refusal>> receive(Connection& connection, RequestReader& reader) {
    while (true) {
      std::string_view rest = connection.input;
      std::optional<Refusal> refusal = reader.consume(rest);
      std::string(rest).swap(connection.input);  // an idle connection keeps no buffer
      if (refusal || reader.isDone()) co_return refusal;
      if (reader.takeExpectation()) co_await connection.write("HTTP/1.1 100 Continue\r\n\r\n");
      const bool alive = co_await connection.read(scratch_);
      if (!alive) co_return incomplete(connection);
    }
  }

  Refusal incomplete(const Connection& connection) const {
    if (!connection.interrupted) return {400, "malformed", "the request ended early"};
    return {408, "too-slow",
            fmt::format("a request must arrive within {} ms", options_.limits.transfer.count())};
  }

  Task<Response> handleLater(const Request& request) const { co_return handle(request); }

  Response handle(const Request& request) const {
    try {
      return handler_(request);
    } catch (const std::exception& fault) {
      log(Level::Error, "a request could not be handled", {{"path", request.path}, {"error", fault.what()}});
      return {500, "internal error\n"};
    }
  }

  void count(std::string_view cause) const {
    if (options_.metrics) options_.metrics->counter(kRefusedRequests, {{"cause", std::string(cause)}}).add();
  }

  const ServerOptions options_;
  const Handler handler_;
  asio::io_context context_{1};
  asio::thread_pool largeRequests_{1};
  Socket listener_;
  HandshakeGate handshakes_{context_};
  std::list<Connection> connections_;
  std::size_t largeBytesInUse_ = 0;
  std::optional<Clock::time_point> stoppedAt_;
  std::array<char, 16384> scratch_{};  // one TLS record
  std::thread thread_;
};

Result<Server> Server::start(ServerOptions options, Handler handler) {
  const Result<Listener> listener = listenOn(options.address);
  if (!listener) return fail(listener.error());
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL
  // Some container runtimes start with a soft limit of 1024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return Server(std::make_unique<Loop>(std::move(options), std::move(handler), *listener));
}

Server::Server(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Server::Server(Server&&) noexcept = default;
Server::~Server() = default;

std::uint16_t Server::port() const { return loop_->port; }
std::size_t Server::connections() const { return loop_->open; }
void Server::drain() { loop_->draining = true; }

}  // namespace vmfit::daemon
