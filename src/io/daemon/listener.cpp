#include "io/daemon/listener.h"

#include <charconv>
#include <system_error>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "core/base/text.h"

namespace vmfit::daemon {
namespace {

void setOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

/// The error is errno.
tl::expected<Listener, int> listenOn(const std::string& host, std::uint16_t port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const bool isIpv6 = inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1;
  if (!isIpv6 && inet_pton(AF_INET, host.c_str(), &v4.sin_addr) != 1) return tl::unexpected(EADDRNOTAVAIL);
  auto* address = isIpv6 ? reinterpret_cast<sockaddr*>(&v6) : reinterpret_cast<sockaddr*>(&v4);
  socklen_t size = isIpv6 ? sizeof v6 : sizeof v4;

  const int listener = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (listener < 0) return tl::unexpected(errno);
  setOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  setOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);  // connections inherit it
  if (isIpv6) setOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener, address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, address, &size) != 0) {
    const int error = errno;
    close(listener);
    return tl::unexpected(error);
  }
  return Listener{listener, ntohs(isIpv6 ? v6.sin6_port : v4.sin_port)};
}

}  // namespace

Result<Listener> listenOn(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view digits = colon == std::string_view::npos ? "" : address.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end())
    return fail("\"{}\" is not an address such as :8443 or 127.0.0.1:8443", printable(address));
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  auto listener = listenOn(std::string(host.empty() ? "::" : host), port);
  if (!listener && host.empty()) listener = listenOn("0.0.0.0", port);  // IPv6 may be switched off
  if (!listener)
    return fail("cannot listen on {}: {}", printable(address),
                std::generic_category().message(listener.error()));
  return *listener;
}

}  // namespace vmfit::daemon
