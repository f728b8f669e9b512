#include "io/daemon/request_reader.h"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

namespace vmfit::daemon {

namespace http = boost::beast::http;
using boost::beast::iequals;

RequestReader::RequestReader(const Limits& limits, std::size_t& largeBytesInUse)
    : limits_(limits), largeBytesInUse_(largeBytesInUse) {
  header_limit(static_cast<std::uint32_t>(limits.headerBytes));
  body_limit(limits.bodyBytes);
  eager(true);
}

void RequestReader::on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                                    Code& /*error*/) {
  request_.method = method;
  request_.path = target.substr(0, target.find('?'));
}

void RequestReader::on_field_impl(http::field field, Text name, Text value, Code& /*error*/) {
  constexpr Text kBearer = "Bearer ";
  if (field == http::field::authorization && iequals(value.substr(0, kBearer.size()), kBearer))
    request_.token = value.substr(kBearer.size());
  if (iequals(name, kTokenHeader)) request_.token = value;
  if (field == http::field::content_type) request_.contentType = value;
  if (field == http::field::expect) expectsContinue_ = iequals(value, "100-continue");
}

std::size_t RequestReader::on_body_impl(Text piece, Code& error) {
  const std::size_t size = request_.body.size() + piece.size();
  if (size > limits_.ordinaryBodyBytes) {
    largeBytesInUse_ += size - std::exchange(reserved_, size);
    if (largeBytesInUse_ > limits_.largeBodiesBytes) {
      error = http::error::bad_alloc;
      return 0;
    }
  }
  request_.body.append(piece.data(), piece.size());
  return piece.size();
}

std::optional<Refusal> RequestReader::consume(std::string_view& input) {
  Code error;
  while (!error && !input.empty() && !isDone())
    input.remove_prefix(put(boost::asio::const_buffer(input.data(), input.size()), error));

  // Beast bounds neither the line before a chunk nor trailers.
  if (error == http::error::header_limit ||
      (error == http::error::need_more && input.size() > limits_.headerBytes))
    return Refusal{431, "headers-too-large",
                   fmt::format("headers are limited to {} bytes", limits_.headerBytes)};
  if (!error || error == http::error::need_more) return std::nullopt;
  if (error == http::error::body_limit)
    return Refusal{413, "body-too-large", fmt::format("a body is limited to {} bytes", limits_.bodyBytes)};
  if (error == http::error::bad_alloc)
    return Refusal{503, "body-memory", "too many large requests are under way"};
  return Refusal{400, "malformed", "not an HTTP/1 request: " + error.message()};
}

std::string encode(const Response& response, bool keepAlive, bool withBody) {
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(response.status));
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n\r\n{}",
                     response.status, reason, response.contentType, response.body.size(),
                     keepAlive ? "keep-alive" : "close", withBody ? response.body : std::string_view());
}

}  // namespace vmfit::daemon
