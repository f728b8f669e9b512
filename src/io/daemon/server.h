#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/daemon/message.h"
#include "io/daemon/metrics.h"
#include "io/daemon/tls_identity.h"

namespace vmfit::daemon {

inline constexpr MetricName kRefusedRequests{"vmfit_http_refused_total",
                                             "Requests and connections that were turned away, by cause."};

struct ServerOptions {
  /// "127.0.0.1:8443", "[::1]:8443", or ":8443" for all addresses. Port 0 takes a free one.
  std::string address;
  const TlsIdentity* identity = nullptr;  ///< Plain HTTP where null.
  Metrics* metrics = nullptr;             ///< Where refused requests are counted, if anywhere.
  Limits limits;
  /// Picks the requests whose handling may block. They take turns with the large ones, off the main thread.
  std::function<bool(const Request&)> mayBlock;
};

/// An HTTP/1.1 server on threads of its own.
class Server {
 public:
  static Result<Server> start(ServerOptions options, Handler handler);

  Server(Server&&) noexcept;
  /// Stops listening, answers the requests that are under way, and returns when all connections have ended.
  ~Server();

  std::uint16_t port() const;
  std::size_t connections() const;

  /// From now on each response ends its connection, so that clients move to other replicas by themselves.
  /// To lose no request, call this, wait until no new connections come, and then destroy the server.
  void drain();

 private:
  class Loop;
  explicit Server(std::unique_ptr<Loop> loop);

  std::unique_ptr<Loop> loop_;
};

/// What a request for /metrics must show to be told the names of tenants' VMs.
struct MetricsToken {
  std::string file;      ///< Read for each request. Where empty, no request is asked for a token.
  bool required = true;  ///< Else a request without it gets the series that name no tenant.
};

/// Plain HTTP for the kubelet and Prometheus: /healthz, /metrics, and /readyz, which answers 503 with the
/// error of `ready`, or else 200 with any `notes`.
Result<Server> serveStatus(std::string address, const Metrics& metrics, std::function<Result<void>()> ready,
                           std::function<std::string()> notes = {}, MetricsToken token = {});

}  // namespace vmfit::daemon
