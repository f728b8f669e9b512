#include "io/daemon/tls_identity.h"

#include <openssl/ssl.h>

#include "io/daemon/openssl.h"

namespace vmfit::daemon {
namespace {

Result<std::shared_ptr<SSL_CTX>> contextFor(const KeyPair& pair) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (!context) return fail("TLS cannot be set up: {}", openssl::lastError());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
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

std::shared_ptr<SSL> TlsIdentity::newSession() const {
  const std::scoped_lock lock(mutex_);
  return {context_ ? SSL_new(context_.get()) : nullptr, SSL_free};
}

}  // namespace vmfit::daemon
