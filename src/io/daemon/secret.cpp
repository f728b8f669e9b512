#include "io/daemon/secret.h"

#include <array>
#include <cstdint>

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "io/daemon/openssl.h"

namespace vmfit::daemon {

Result<std::string> newSecret() {
  std::array<std::uint64_t, 2> bits{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bits.data()), sizeof bits) != 1)
    return fail("cannot get random bytes: {}", openssl::lastError());
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

bool matchesSecret(std::string_view given, std::string_view secret) {
  return !secret.empty() && given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

}  // namespace vmfit::daemon
