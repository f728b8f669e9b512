#include "io/daemon/server.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <list>
#include <thread>
#include <tuple>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <sys/resource.h>

#include "core/base/text.h"
#include "io/daemon/log.h"
#include "io/daemon/request_reader.h"

namespace vmfit::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
/// GCC 12 miscompiles `co_await` inside larger expressions, so each result here is stored first.
template <typename T>
using Task = asio::awaitable<T>;

/// One timer looks at all deadlines this often, which is cheaper than a timer for each request.
constexpr auto kSweepInterval = 100ms;
/// Closing a socket that has unread input resets it, and the client may lose the response.
constexpr auto kLinger = 1s;

/// A handshake or a request under way takes several times the memory of an idle connection, so a burst of
/// them is let in a few at a time.
constexpr int kHandshakesAtOnce = 8;
constexpr int kRequestsBegunAtOnce = 8;

/// Makes an operation awaitable, and has it report to `error` instead of throwing.
auto into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

Result<tcp::acceptor> listenOn(asio::io_context& context, std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view digits = colon == std::string_view::npos ? "" : address.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end())
    return fail("\"{}\" is not an address such as :8443 or 127.0.0.1:8443", printable(address));
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  try {
    const tcp::endpoint endpoint(asio::ip::make_address(host.empty() ? "::" : std::string(host)), port);
    tcp::acceptor acceptor(context, endpoint.protocol());
    acceptor.set_option(tcp::acceptor::reuse_address(true));
    acceptor.set_option(tcp::no_delay(true));  // connections inherit it
    if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
    acceptor.non_blocking(true);
    acceptor.bind(endpoint);
    acceptor.listen();
    return acceptor;
  } catch (const boost::system::system_error& failure) {
    if (host.empty()) return listenOn(context, fmt::format("0.0.0.0:{}", port));  // IPv6 may be switched off
    return fail("cannot listen on {}: {}", printable(address), failure.code().message());
  }
}

/// For the coroutines of one thread. First come, first served.
class Semaphore {
 public:
  Semaphore(asio::io_context& context, int size)
      : waiters_(context, Clock::time_point::max()), size_(size), free_(size) {}

  /// Gives a ticket for `release`.
  Task<unsigned> acquire() {
    error_code woken;
    if (free_ > 0)
      --free_;
    else
      co_await waiters_.async_wait(into(woken));
    co_return resets_;
  }

  void release(unsigned ticket) {
    if (ticket == resets_ && waiters_.cancel_one() == 0) free_ = std::min(free_ + 1, size_);
  }

  /// Takes every place from its holder.
  void reset() {
    ++resets_;
    for (int place = 0; place < size_; ++place) release(resets_);
  }

 private:
  asio::steady_timer waiters_;  // never expires
  int size_;
  int free_;
  unsigned resets_ = 0;
};

/// With or without TLS. An operation gives false if the connection has ended or run out of time.
class Connection {
 public:
  explicit Connection(tcp::socket socket) : socket_(std::move(socket)) {}

  void allow(Clock::duration duration) {
    deadline = Clock::now() + duration;
    interrupted = false;
  }

  void interrupt() {
    interrupted = true;
    socket_.cancel();
  }

  void evict() {
    evicted = true;
    shutdown(socket_.native_handle(), SHUT_RDWR);
  }

  Task<bool> handshake(const TlsIdentity& identity, Semaphore& handshakes) {
    // A client that stalls before its first record is whole must take no place from the others.
    std::array<std::uint8_t, SSL3_RT_HEADER_LENGTH> header{};
    bool arrived = co_await awaitBytes(SSL3_RT_HEADER_LENGTH);
    recv(socket_.native_handle(), header.data(), header.size(), MSG_PEEK | MSG_DONTWAIT);
    const int length = std::min(header[3] * 256 + header[4], SSL3_RT_MAX_PLAIN_LENGTH);
    if (arrived && header[0] == SSL3_RT_HANDSHAKE)
      arrived = co_await awaitBytes(SSL3_RT_HEADER_LENGTH + length);
    if (!arrived) co_return false;

    const unsigned ticket = co_await handshakes.acquire();
    error_code error;
    if (!interrupted) session_ = identity.newSession();
    if (session_) co_await tls().async_handshake(asio::ssl::stream_base::server, into(error));
    handshakes.release(ticket);
    if (!session_ || error) co_return false;
    if (!hasBuffered()) SSL_free_buffers(session_.get());  // else they stay until the first request
    co_return true;
  }

  /// Until `input` holds the start of a request. Always lets other connections run first.
  Task<bool> awaitRequest(Semaphore& requests) {
    error_code error;
    if (input.empty() && !hasBuffered()) {
      dropTlsStream();
      co_await socket_.async_wait(tcp::socket::wait_read, into(error));
    }
    // Held for one turn of the event loop, and not for the request, so that no slow client delays another.
    const unsigned ticket = co_await requests.acquire();
    co_await asio::post(socket_.get_executor(), asio::use_awaitable);
    requests.release(ticket);
    bool begun = !error;
    if (begun && input.empty()) begun = co_await read();
    co_return begun;
  }

  /// Adds to `input`.
  Task<bool> read() {
    if (interrupted) co_return false;
    std::array<char, 16384> record;  // NOLINT(cppcoreguidelines-init-variables)
    error_code error;
    std::size_t size = 0;
    if (session_)
      size = co_await tls().async_read_some(asio::buffer(record), into(error));
    else
      size = co_await socket_.async_read_some(asio::buffer(record), into(error));
    input.append(record.data(), size);
    co_return !error;
  }

  Task<bool> write(std::string bytes) {
    error_code error;
    if (session_)
      co_await asio::async_write(tls(), asio::buffer(bytes), into(error));
    else
      co_await asio::async_write(socket_, asio::buffer(bytes), into(error));
    co_return !error;
  }

  /// Tells the peer that nothing more will come, and discards what it still sends.
  Task<void> close() {
    allow(kLinger);
    if (session_) {
      error_code ignored;
      SSL_set_shutdown(session_.get(), SSL_RECEIVED_SHUTDOWN);  // do not wait for its close_notify
      co_await tls().async_shutdown(into(ignored));
      dropTlsStream();
      session_.reset();
    }
    shutdown(socket_.native_handle(), SHUT_WR);
    for (bool more = true; more; input.clear()) more = co_await read();
  }

  std::string input;  ///< Received, and not yet parsed.
  Clock::time_point deadline = Clock::time_point::max();
  Clock::time_point lastUseful = Clock::now();
  bool hasServed = false;
  bool interrupted = false;
  bool evicted = false;

 private:
  /// Until so many can be read, or the peer has closed.
  Task<bool> awaitBytes(int count) {
    error_code ignored;  // an option fails on a closed socket, and so does the wait
    error_code error;
    std::ignore = socket_.set_option(tcp::socket::receive_low_watermark(count), ignored);
    co_await socket_.async_wait(tcp::socket::wait_read, into(error));
    std::ignore = socket_.set_option(tcp::socket::receive_low_watermark(1), ignored);
    co_return !error;
  }

  /// A stream has 68 KiB of buffers, so an idle connection keeps only its session.
  asio::ssl::stream<tcp::socket&>& tls() {
    if (tls_) return *tls_;
    SSL_up_ref(session_.get());
    return tls_.emplace(socket_, session_.get());
  }

  void dropTlsStream() {
    tls_.reset();
    if (session_) SSL_set_bio(session_.get(), nullptr, nullptr);
  }

  /// Whether a read may succeed although the socket is not readable.
  bool hasBuffered() const {
    return tls_ &&
           (SSL_has_pending(session_.get()) == 1 || BIO_ctrl_pending(SSL_get_rbio(session_.get())) > 0);
  }

  tcp::socket socket_;
  std::shared_ptr<SSL> session_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
};

}  // namespace

/// All but the handling of large requests happens on one thread.
class Server::Loop {
 public:
  Loop(ServerOptions options, Handler handler, std::unique_ptr<asio::io_context> context,
       tcp::acceptor acceptor)
      : port(acceptor.local_endpoint().port()),
        options_(std::move(options)),
        handler_(std::move(handler)),
        context_(std::move(context)),
        acceptor_(std::move(acceptor)) {
    asio::co_spawn(*context_, acceptAll(), asio::detached);
    asio::co_spawn(*context_, sweep(), asio::detached);
    thread_ = std::thread([this] { context_->run(); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a thread that cannot be stopped must end the process
  ~Loop() {
    draining = true;
    asio::post(*context_, [this] {
      while (!acceptOne()) continue;
      acceptor_.close();
      stoppedAt_ = Clock::now();
    });
    thread_.join();
  }

  const std::uint16_t port;
  std::atomic<bool> draining = false;
  std::atomic<std::size_t> open = 0;

 private:
  Task<void> acceptAll() {
    asio::steady_timer pause(*context_);
    while (acceptor_.is_open()) {
      co_await acceptor_.async_wait(tcp::acceptor::wait_read, asio::use_awaitable);
      if (const error_code error = acceptOne(); !error || error == asio::error::would_block) continue;
      pause.expires_after(kSweepInterval);  // out of descriptors or memory
      co_await pause.async_wait(asio::use_awaitable);
    }
  }

  error_code acceptOne() {
    error_code error;
    tcp::socket socket = acceptor_.accept(error);
    if (error) return error;
    if (connections_.size() >= options_.limits.connections) evictOne();
    const auto connection = connections_.emplace(connections_.end(), std::move(socket));
    ++open;
    asio::co_spawn(*context_, serve(*connection), [this, connection](const std::exception_ptr& /*fault*/) {
      connections_.erase(connection);
      --open;
    });
    return {};
  }

  /// Refusing the newcomer instead would let anyone lock the API server out with idle connections.
  void evictOne() {
    std::ranges::min_element(connections_, {}, [](const Connection& connection) {
      return std::tuple(connection.evicted, connection.hasServed, connection.lastUseful);
    })->evict();
    count("too-many-connections");
  }

  Task<void> sweep() {
    asio::steady_timer timer(*context_);
    while (!stoppedAt_ || !connections_.empty()) {
      timer.expires_after(kSweepInterval);
      co_await timer.async_wait(asio::use_awaitable);
      handshakes_.reset();  // so that clients which stall cannot keep the places
      const Clock::time_point now = Clock::now();
      const bool closeIdle = stoppedAt_ && now > *stoppedAt_ + kLinger;
      for (Connection& connection : connections_) {
        const bool idle = connection.deadline > now + options_.limits.transfer;
        if (connection.deadline < now || (closeIdle && idle)) connection.interrupt();
      }
    }
  }

  Task<void> serve(Connection& connection) {
    connection.allow(options_.limits.transfer);
    bool secured = true;
    if (options_.identity) secured = co_await connection.handshake(*options_.identity, handshakes_);
    if (!secured) {
      count("handshake");
      co_return;
    }
    for (bool more = true; more;) {
      connection.allow(options_.limits.idle);
      const bool begun = co_await connection.awaitRequest(requests_);
      if (!begun) co_return;
      more = co_await exchange(connection);
    }
    co_await connection.close();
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
      const bool alive = co_await connection.read();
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
  const std::unique_ptr<asio::io_context> context_;
  tcp::acceptor acceptor_;
  asio::thread_pool largeRequests_{1};
  Semaphore handshakes_{*context_, kHandshakesAtOnce};
  Semaphore requests_{*context_, kRequestsBegunAtOnce};
  std::list<Connection> connections_;
  std::size_t largeBytesInUse_ = 0;
  std::optional<Clock::time_point> stoppedAt_;
  std::thread thread_;
};

Result<Server> Server::start(ServerOptions options, Handler handler) {
  auto context = std::make_unique<asio::io_context>(1);
  Result<tcp::acceptor> acceptor = listenOn(*context, options.address);
  if (!acceptor) return fail(acceptor.error());
  std::signal(SIGPIPE, SIG_IGN);  // a daemon outlives the reader of its log
  // Some container runtimes start with a soft limit of 1024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return Server(std::make_unique<Loop>(std::move(options), std::move(handler), std::move(context),
                                       std::move(*acceptor)));
}

Server::Server(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Server::Server(Server&&) noexcept = default;
Server::~Server() = default;

std::uint16_t Server::port() const { return loop_->port; }
std::size_t Server::connections() const { return loop_->open; }
void Server::drain() { loop_->draining = true; }

}  // namespace vmfit::daemon
