#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/err.h>
#include <openssl/pem.h>

namespace vmfit::daemon::openssl {

template <typename T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

using Bio = Owned<BIO, &BIO_free>;
using Certificate = Owned<X509, &X509_free>;
using Key = Owned<EVP_PKEY, &EVP_PKEY_free>;

inline Bio reading(std::string_view pem) {
  return Bio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

/// Without this, OpenSSL asks on the terminal for the password of an encrypted key.
inline int noPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

inline Certificate nextCertificate(const Bio& input) {
  return Certificate(PEM_read_bio_X509(input.get(), nullptr, noPassword, nullptr));
}

inline Key readKey(std::string_view pem) {
  return Key(PEM_read_bio_PrivateKey(reading(pem).get(), nullptr, noPassword, nullptr));
}

/// Also empties this thread's queue of errors.
inline std::string lastError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason ? reason : "unknown error";
}

}  // namespace vmfit::daemon::openssl
