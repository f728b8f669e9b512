#include "io/daemon/request_reader.h"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

namespace vmfit::daemon {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

/// Keeps only what handlers use, and takes memory for a body as it arrives, not as it is announced.
class RequestReader::Parser final : public http::basic_parser<true> {
 public:
  Parser(const Limits& serverLimits, std::size_t& largeBytesInUse)
      : limits(serverLimits), largeBytesInUse_(largeBytesInUse) {
    header_limit(static_cast<std::uint32_t>(limits.headerBytes));
    body_limit(limits.bodyBytes);
    eager(true);
  }
  ~Parser() override { largeBytesInUse_ -= reserved_; }

  const Limits& limits;
  Request request;
  bool expectsContinue = false;

 private:
  void on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                       error_code& /*error*/) override {
    request.method = method;
    request.path = target.substr(0, target.find('?'));
  }

  void on_field_impl(http::field field, Text name, Text value, error_code& /*error*/) override {
    constexpr Text kBearer = "Bearer ";
    if (field == http::field::authorization &&
        boost::beast::iequals(value.substr(0, kBearer.size()), kBearer))
      request.token = value.substr(kBearer.size());
    if (boost::beast::iequals(name, kTokenHeader)) request.token = value;
    if (field == http::field::content_type) request.contentType = value;
    if (field == http::field::expect) expectsContinue = boost::beast::iequals(value, "100-continue");
  }

  std::size_t on_body_impl(Text piece, error_code& error) override {
    const std::size_t size = request.body.size() + piece.size();
    if (size > limits.ordinaryBodyBytes) {
      largeBytesInUse_ += size - std::exchange(reserved_, size);
      if (largeBytesInUse_ > limits.largeBodiesBytes) {
        error = http::error::bad_alloc;
        return 0;
      }
    }
    request.body.append(piece.data(), piece.size());
    return piece.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, Text piece, error_code& error) override {
    return on_body_impl(piece, error);
  }

  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, error_code& /*error*/) override {}
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  std::size_t& largeBytesInUse_;
  std::size_t reserved_ = 0;
};

RequestReader::RequestReader(const Limits& limits, std::size_t& largeBytesInUse)
    : parser_(std::make_unique<Parser>(limits, largeBytesInUse)) {}

RequestReader::~RequestReader() = default;

std::optional<Refusal> RequestReader::consume(std::string_view& input) {
  error_code error;
  while (!error && !input.empty() && !isDone())
    input.remove_prefix(parser_->put(boost::asio::const_buffer(input.data(), input.size()), error));

  // Beast bounds neither the line before a chunk nor trailers.
  const Limits& limits = parser_->limits;
  if (error == http::error::header_limit ||
      (error == http::error::need_more && input.size() > limits.headerBytes))
    return Refusal{431, "headers-too-large",
                   fmt::format("headers are limited to {} bytes", limits.headerBytes)};
  if (!error || error == http::error::need_more) return std::nullopt;
  if (error == http::error::body_limit)
    return Refusal{413, "body-too-large", fmt::format("a body is limited to {} bytes", limits.bodyBytes)};
  if (error == http::error::bad_alloc)
    return Refusal{503, "body-memory", "too many large requests are under way"};
  return Refusal{400, "malformed", "not an HTTP/1 request: " + error.message()};
}

bool RequestReader::isDone() const { return parser_->is_done(); }

bool RequestReader::takeExpectation() {
  return parser_->is_header_done() && !isDone() && std::exchange(parser_->expectsContinue, false);
}

bool RequestReader::keepsAlive() const { return parser_->keep_alive(); }

const Request& RequestReader::request() const { return parser_->request; }

std::string encode(const Response& response, bool keepAlive, bool withBody) {
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(response.status));
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n\r\n{}",
                     response.status, reason, response.contentType, response.body.size(),
                     keepAlive ? "keep-alive" : "close", withBody ? response.body : std::string_view());
}

}  // namespace vmfit::daemon
