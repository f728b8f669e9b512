#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

#include "io/daemon/message.h"

namespace vmfit::daemon {

/// Why a request never reached the handler.
struct Refusal {
  int status = 0;
  std::string_view cause;  ///< A metric's label, such as "body-too-large".
  std::string message;
};

/// Parses one HTTP/1 request from pieces of any size. Unlike Beast's `request_parser`, it keeps only what
/// handlers use, and takes memory for a body as it arrives, not as it is announced.
class RequestReader final : boost::beast::http::basic_parser<true> {
 public:
  /// `largeBytesInUse` is shared by the readers of one server, which all live on one thread.
  RequestReader(const Limits& limits, std::size_t& largeBytesInUse);
  ~RequestReader() override { largeBytesInUse_ -= reserved_; }

  /// Takes what it can from the front of `input`. The rest must be offered again, with what follows it.
  std::optional<Refusal> consume(std::string_view& input);

  bool isDone() const { return is_done(); }
  /// True once, if the client waits for "100 Continue" before it sends the body.
  bool takeExpectation() { return is_header_done() && !isDone() && std::exchange(expectsContinue_, false); }
  bool keepsAlive() const { return keep_alive(); }
  const Request& request() const { return request_; }

 private:
  using Text = boost::beast::string_view;
  using Code = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                       Code& error) override;
  void on_field_impl(boost::beast::http::field field, Text name, Text value, Code& error) override;
  std::size_t on_body_impl(Text piece, Code& error) override;
  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, Text piece, Code& error) override {
    return on_body_impl(piece, error);
  }
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Code& /*error*/) override {}
  void on_header_impl(Code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, Code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {}
  void on_finish_impl(Code& /*error*/) override {}

  const Limits& limits_;
  std::size_t& largeBytesInUse_;
  std::size_t reserved_ = 0;
  Request request_;
  bool expectsContinue_ = false;
};

/// The bytes of a response. The answer to a HEAD request goes without its body.
std::string encode(const Response& response, bool keepAlive, bool withBody = true);

}  // namespace vmfit::daemon
