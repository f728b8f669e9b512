#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "io/daemon/certificate.h"

struct ssl_st;
struct ssl_ctx_st;

namespace vmfit::daemon {

/// The certificate that a server presents. Thread-safe; open connections are not disturbed by a change.
class TlsIdentity {
 public:
  /// False if it is the one in use already. After an error the earlier one stays.
  Result<bool> use(const KeyPair& pair);
  /// Empty until there is a certificate.
  std::optional<kube::Time> expiry() const;

 private:
  friend class Stream;

  mutable std::mutex mutex_;
  KeyPair pair_;
  std::optional<kube::Time> expiry_;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// Bytes over a non-blocking socket, with or without TLS. OpenSSL works on the socket itself and gives its
/// buffers back between records, which Asio's ssl::stream cannot.
class Stream {
 public:
  enum class Wait : std::uint8_t { Nothing, Readable, Writable, Closed };

  struct Progress {
    std::size_t bytes = 0;
    Wait wait = Wait::Nothing;  ///< Otherwise, repeat the same call once that has happened.
  };

  /// Plain where `identity` is null. Does not own the socket.
  Stream(int socket, const TlsIdentity* identity) : socket_(socket), identity_(identity) {}
  Stream(const Stream&) = delete;
  ~Stream();

  /// Only with TLS.
  Progress handshake();
  Progress read(std::span<char> buffer);
  Progress write(std::string_view bytes);
  /// Whether the handshake has come far enough for us to answer.
  bool hasAnswered() const;
  /// Whether a read may succeed although the socket is not readable.
  bool hasBuffered() const;
  /// Tells the peer that nothing more will come. Reads then yield what it still sends, undeciphered.
  void finishWriting();

 private:
  Progress progressOfTls(int result) const;

  int socket_;
  const TlsIdentity* identity_;
  ssl_st* tls_ = nullptr;
};

}  // namespace vmfit::daemon
