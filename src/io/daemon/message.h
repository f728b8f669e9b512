#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace vmfit::daemon {

/// Carries a token through the API server's proxy, which drops the Authorization header.
inline constexpr std::string_view kTokenHeader = "X-Vmfit-Token";

struct Request {
  std::string method;
  std::string path;  ///< Without the query.
  std::string contentType;
  std::string token;  ///< The bearer token, or the value of `kTokenHeader`.
  std::string body;
};

struct Response {
  int status = 200;
  std::string body;
  std::string_view contentType = "text/plain; charset=utf-8";
};

/// Must not block, except as the server's `mayBlock` allows. It may be called on two threads at once.
using Handler = std::function<Response(const Request&)>;

struct Limits {
  /// The API server takes objects of up to 3 MiB, and an AdmissionReview holds two.
  std::size_t bodyBytes = 8U << 20U;
  std::size_t headerBytes = 16U << 10U;
  /// A body above this size is large: large bodies share `largeBodiesBytes`, and are handled one at a
  /// time on a thread of their own, so that they can neither starve nor delay the ordinary ones.
  std::size_t ordinaryBodyBytes = 64U << 10U;
  std::size_t largeBodiesBytes = 32U << 20U;
  /// One more takes the place of the one that has been useless for longest.
  /// Each can hold 165 KiB in the middle of a request, which must fit the chart's memory limit.
  std::size_t connections = 640;
  /// For each of: the TLS handshake, a request from its first byte, and taking the response.
  std::chrono::milliseconds transfer = std::chrono::seconds(5);
  /// Longer than the 90 s of Go's clients, so that they close first and never send into a closing socket.
  std::chrono::milliseconds idle = std::chrono::seconds(120);
};

}  // namespace vmfit::daemon
