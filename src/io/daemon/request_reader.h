#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/daemon/message.h"

namespace vmfit::daemon {

/// Why a request never reached the handler.
struct Refusal {
  int status = 0;
  std::string_view cause;  ///< A metric's label, such as "body-too-large".
  std::string message;
};

/// Parses one HTTP/1 request from pieces of any size.
class RequestReader {
 public:
  /// `largeBytesInUse` is shared by the readers of one server, which all live on one thread.
  RequestReader(const Limits& limits, std::size_t& largeBytesInUse);
  ~RequestReader();

  /// Takes what it can from the front of `input`. The rest must be offered again, with what follows it.
  std::optional<Refusal> consume(std::string_view& input);

  bool isDone() const;
  /// True once, if the client waits for "100 Continue" before it sends the body.
  bool takeExpectation();
  bool keepsAlive() const;
  const Request& request() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

/// The bytes of a response. The answer to a HEAD request goes without its body.
std::string encode(const Response& response, bool keepAlive, bool withBody = true);

}  // namespace vmfit::daemon
