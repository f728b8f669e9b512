#include "io/doctor/certificates.h"

#include <ctime>
#include <vector>

#include <openssl/x509v3.h>

#include "io/daemon/openssl.h"
#include "io/kube/encoding.h"

namespace vmfit::doctor {
namespace {

namespace openssl = daemon::openssl;
using CertificateList = std::vector<openssl::Certificate>;

CertificateList certificatesIn(std::string_view pem) {
  CertificateList all;
  if (pem.empty()) return all;
  const openssl::Bio input = openssl::reading(pem);
  while (openssl::Certificate next = openssl::nextCertificate(input)) all.push_back(std::move(next));
  ERR_clear_error();  // the end of the text counts as one
  return all;
}

Lifetime lifetimeOf(const openssl::Certificate& certificate) {
  const auto timestampOf = [](const ASN1_TIME* time) {
    std::tm parts{};
    ASN1_TIME_to_tm(time, &parts);
    return Timestamp(std::chrono::seconds(timegm(&parts)));
  };
  return {timestampOf(X509_get0_notBefore(certificate.get())),
          timestampOf(X509_get0_notAfter(certificate.get()))};
}

void freeStack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

/// Empty if there is none.
std::string verificationError(const CertificateList& chain, const CertificateList& authorities,
                              const std::string& host) {
  const openssl::Owned<X509_STORE, &X509_STORE_free> store(X509_STORE_new());
  for (const openssl::Certificate& authority : authorities) X509_STORE_add_cert(store.get(), authority.get());
  const openssl::Owned<STACK_OF(X509), &freeStack> issuers(sk_X509_new_null());
  for (const openssl::Certificate& each : chain) sk_X509_push(issuers.get(), each.get());

  const openssl::Owned<X509_STORE_CTX, &X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  if (X509_STORE_CTX_init(context.get(), store.get(), chain.front().get(), issuers.get()) != 1)
    return openssl::lastError();
  X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(context.get());
  // Go trusts any certificate of a bundle, self-signed or not, and never takes a common name for a host.
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  if (X509_VERIFY_PARAM_set1_ip_asc(rules, host.c_str()) != 1)
    X509_VERIFY_PARAM_set1_host(rules, host.data(), host.size());
  if (X509_verify_cert(context.get()) == 1) return {};
  switch (const int problem = X509_STORE_CTX_get_error(context.get())) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return "it is not for " + host;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY: return "its issuer is not in the caBundle";
    default: return X509_verify_cert_error_string(problem);
  }
}

}  // namespace

std::optional<Lifetime> lifetimeOfServing(std::string_view pem) {
  const CertificateList chain = certificatesIn(pem);
  return chain.empty() ? std::nullopt : std::optional(lifetimeOf(chain.front()));
}

Trust trustOf(const Webhook& webhook, std::string_view servingPem) {
  Trust trust{.webhook = webhook.name};
  const CertificateList authorities = certificatesIn(kube::fromBase64(webhook.caBundle).value_or(""));
  for (const openssl::Certificate& authority : authorities) {
    const Lifetime lifetime = lifetimeOf(authority);
    if (!trust.authority || lifetime.until > trust.authority->until) trust.authority = lifetime;
  }
  if (const CertificateList chain = certificatesIn(servingPem); !chain.empty() && trust.authority)
    trust.error = verificationError(chain, authorities, webhook.host);
  return trust;
}

}  // namespace vmfit::doctor
