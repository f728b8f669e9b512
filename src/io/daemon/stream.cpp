#include "io/daemon/stream.h"

#include <openssl/ssl.h>
#include <sys/socket.h>

#include "io/daemon/openssl.h"

namespace vmfit::daemon {
namespace {

Result<std::shared_ptr<SSL_CTX>> contextFor(const KeyPair& pair) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (!context) return fail("TLS cannot be set up: {}", openssl::lastError());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_read_ahead(context, 1);
  // The API server keeps its connections, and does not resume sessions.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);

  const openssl::Bio chain = openssl::reading(pair.certificate);
  if (SSL_CTX_use_certificate(context, openssl::nextCertificate(chain).get()) != 1 ||
      SSL_CTX_use_PrivateKey(context, openssl::readKey(pair.key).get()) != 1)
    return fail("the certificate cannot be used: {}", openssl::lastError());
  while (const openssl::Certificate issuer = openssl::nextCertificate(chain))
    SSL_CTX_add1_chain_cert(context, issuer.get());
  ERR_clear_error();  // the end of the chain
  return owner;
}

Stream::Progress progressOfSocket(ssize_t result, Stream::Wait ifBlocked) {
  if (result > 0) return {static_cast<std::size_t>(result)};
  return {0, result < 0 && (errno == EAGAIN || errno == EINTR) ? ifBlocked : Stream::Wait::Closed};
}

}  // namespace

Result<bool> TlsIdentity::use(const KeyPair& pair) {
  std::unique_lock lock(mutex_);
  if (context_ && pair == pair_) return false;
  lock.unlock();

  const Result<Validity> validity = inspect(pair);
  if (!validity) return fail(validity.error());
  if (const kube::Time now = std::chrono::system_clock::now(); now < validity->from || now >= validity->until)
    return fail("the certificate is valid only from {} until {}", kube::toTimestamp(validity->from),
                kube::toTimestamp(validity->until));
  auto context = contextFor(pair);
  if (!context) return fail(context.error());

  lock.lock();
  pair_ = pair;
  expiry_ = validity->until;
  context_ = std::move(*context);
  return true;
}

std::optional<kube::Time> TlsIdentity::expiry() const {
  const std::scoped_lock lock(mutex_);
  return expiry_;
}

Stream::~Stream() { SSL_free(tls_); }

Stream::Progress Stream::handshake() {
  if (!tls_) {
    const std::scoped_lock lock(identity_->mutex_);
    if (identity_->context_) tls_ = SSL_new(identity_->context_.get());
    if (!tls_ || SSL_set_fd(tls_, socket_) != 1) return {0, Wait::Closed};
  }
  const Wait wait = progressOfTls(SSL_accept(tls_)).wait;
  // OpenSSL would keep the handshake's buffers until the first request.
  if (wait == Wait::Nothing && !hasBuffered()) SSL_free_buffers(tls_);
  return {0, wait};
}

Stream::Progress Stream::read(std::span<char> buffer) {
  if (tls_) return progressOfTls(SSL_read(tls_, buffer.data(), static_cast<int>(buffer.size())));
  return progressOfSocket(recv(socket_, buffer.data(), buffer.size(), 0), Wait::Readable);
}

Stream::Progress Stream::write(std::string_view bytes) {
  if (tls_) return progressOfTls(SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size())));
  return progressOfSocket(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), Wait::Writable);
}

bool Stream::hasAnswered() const { return tls_ != nullptr && BIO_number_written(SSL_get_wbio(tls_)) > 0; }

bool Stream::hasBuffered() const { return tls_ != nullptr && SSL_has_pending(tls_) == 1; }

void Stream::finishWriting() {
  if (tls_) SSL_shutdown(tls_);
  ERR_clear_error();
  SSL_free(std::exchange(tls_, nullptr));
  shutdown(socket_, SHUT_WR);
}

Stream::Progress Stream::progressOfTls(int result) const {
  if (result > 0) return {static_cast<std::size_t>(result)};
  const int error = SSL_get_error(tls_, result);
  if (error == SSL_ERROR_WANT_READ) return {0, Wait::Readable};
  if (error == SSL_ERROR_WANT_WRITE) return {0, Wait::Writable};
  ERR_clear_error();  // or the next connection on this thread would be blamed
  return {0, Wait::Closed};
}

}  // namespace vmfit::daemon
