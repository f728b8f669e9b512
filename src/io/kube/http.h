#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "io/kube/config.h"
#include "io/kube/credentials.h"

namespace vmfit::kube {

struct HttpRequest {
  std::string method = "GET";
  std::string path;  ///< With its query.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string_view body;
  Duration timeout{};  ///< For the whole exchange; zero for none.
  Duration silence{};  ///< For each wait for more of the response; zero for none.
  bool watch = false;  ///< The response is a stream of events, and so is neither compressed nor retried.
  /// If set, takes the body of a 200 piece by piece, after one call with nothing. False ends the exchange.
  std::function<bool(std::string_view)> stream;
};

struct HttpResponse {
  int status = 0;
  std::optional<Duration> retryAfter;
  std::vector<std::string> warnings;  ///< The texts of its Warning headers.
  std::string body;
};

struct HttpFailure {
  enum class Kind : std::uint8_t { Other, Broken, TooLarge };

  Kind cause = Kind::Other;  ///< Broken: the connection was made, and ended before the response did.
  std::string message;
};

using HttpOutcome = tl::expected<HttpResponse, HttpFailure>;

/// Of a body that is not streamed.
inline constexpr std::size_t kMostResponseBytes = 64U << 20U;

/// HTTP to one server, over connections that are kept for reuse. Thread-safe. Follows no redirect.
class Http {
 public:
  explicit Http(Cluster cluster);
  ~Http();

  HttpOutcome send(const HttpRequest& request, const Credentials& credentials, const std::stop_token& stop);

 private:
  class Connection;

  const Cluster cluster_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace vmfit::kube
