#include "io/daemon/certificate.h"

#include <ctime>

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "core/base/text.h"
#include "io/daemon/openssl.h"

namespace vmfit::daemon {
namespace {

using std::chrono::system_clock;

bool isIpAddress(const std::string& name) {
  return openssl::Owned<ASN1_OCTET_STRING, &ASN1_OCTET_STRING_free>(a2i_IPADDRESS(name.c_str())) != nullptr;
}

bool addExtension(X509* certificate, int id, const std::string& value) {
  const openssl::Owned<X509_EXTENSION, &X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

/// Clients look an issuer up by name, so two certificates in one bundle need different names.
bool setUniqueName(X509* certificate) {
  std::uint64_t serial = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) != 1) return false;
  const std::string common = fmt::format("vmfit {:016x}", serial);
  X509_NAME* name = X509_get_subject_name(certificate);
  return ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
         X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(common.c_str()), -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1;
}

std::string textOf(const openssl::Bio& memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

kube::Time timeOf(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return kube::fromUnixSeconds(timegm(&parts));
}

}  // namespace

Result<KeyPair> issueSelfSigned(std::span<const std::string> names, Validity validity) {
  std::vector<std::string> alternatives;
  for (const std::string& name : names) alternatives.push_back((isIpAddress(name) ? "IP:" : "DNS:") + name);

  const openssl::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const openssl::Certificate owner(X509_new());
  X509* certificate = owner.get();
  const openssl::Bio certificateText(BIO_new(BIO_s_mem()));
  const openssl::Bio keyText(BIO_new(BIO_s_mem()));
  const bool made =
      key && X509_set_version(certificate, X509_VERSION_3) == 1 && setUniqueName(certificate) &&
      ASN1_TIME_set(X509_getm_notBefore(certificate), system_clock::to_time_t(validity.from)) &&
      ASN1_TIME_set(X509_getm_notAfter(certificate), system_clock::to_time_t(validity.until)) &&
      X509_set_pubkey(certificate, key.get()) == 1 &&
      addExtension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
      addExtension(certificate, NID_ext_key_usage, "serverAuth") &&
      addExtension(certificate, NID_subject_alt_name, joined(alternatives, ",")) &&
      X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificateText.get(), certificate) == 1 &&
      PEM_write_bio_PrivateKey(keyText.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!made) return fail("cannot issue a certificate: {}", openssl::lastError());
  return KeyPair{textOf(certificateText), textOf(keyText)};
}

Result<Validity> inspect(const KeyPair& pair, std::span<const std::string> names) {
  const openssl::Certificate certificate = openssl::nextCertificate(openssl::reading(pair.certificate));
  if (!certificate) return fail("the certificate cannot be read: {}", openssl::lastError());
  const openssl::Key key = openssl::readKey(pair.key);
  if (!key) return fail("the key cannot be read: {}", openssl::lastError());
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return fail("the key does not belong to the certificate: {}", openssl::lastError());
  for (const std::string& name : names) {
    const int covered = isIpAddress(name) ? X509_check_ip_asc(certificate.get(), name.c_str(), 0)
                                          : X509_check_host(certificate.get(), name.c_str(), 0, 0, nullptr);
    if (covered != 1) return fail("the certificate is not for {}", printable(name));
  }
  return Validity{timeOf(X509_get0_notBefore(certificate.get())),
                  timeOf(X509_get0_notAfter(certificate.get()))};
}

}  // namespace vmfit::daemon
