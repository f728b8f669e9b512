#pragma once

#include <array>
#include <future>
#include <string>
#include <vector>

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "io/kube/config.h"

namespace vmfit::test {

/// Gives each connection the next reply and closes it. Later connections get no answer at all.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_, generic, size) | listen(listener_, 8) | getsockname(listener_, generic, &size),
              0);
    config.cluster.server = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    requests_ = std::async(std::launch::async, [this, script = std::move(replies)] { return play(script); });
  }

  ~ScriptedServer() {
    shutdown(listener_, SHUT_RDWR);
    if (requests_.valid()) requests_.wait();
    close(listener_);
  }

  /// Waits for the end of the script.
  std::vector<std::string> requests() {
    if (requests_.wait_for(std::chrono::seconds(20)) != std::future_status::ready)
      shutdown(listener_, SHUT_RDWR);
    return requests_.get();
  }

  kube::Config config;

 private:
  std::vector<std::string> play(const std::vector<std::string>& script) const {
    std::vector<std::string> requests;
    for (const std::string& reply : script) {
      const int connection = accept(listener_, nullptr, nullptr);
      if (connection < 0) break;
      std::string& request = requests.emplace_back();
      receive(connection, request, "\r\n\r\n");
      send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
      shutdown(connection, SHUT_WR);
      receive(connection, request, "until the client closes");
      close(connection);
    }
    return requests;
  }

  static void receive(int connection, std::string& text, std::string_view until) {
    std::array<char, 4096> buffer{};
    for (ssize_t size = 1; size > 0 && text.find(until) == std::string::npos;) {
      size = recv(connection, buffer.data(), buffer.size(), 0);
      if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::future<std::vector<std::string>> requests_;
};

inline std::string reply(int status, std::string_view body, std::string_view header = "X: y") {
  return fmt::format("HTTP/1.1 {} X\r\n{}\r\nConnection: close\r\n\r\n{}", status, header, body);
}

}  // namespace vmfit::test
