#include "app/webhook/certificates.h"

#include <algorithm>

#include "app/webhook/configurations.h"
#include "app/webhook/renewal.h"
#include "core/api/component.h"
#include "io/daemon/log.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;
using api::WebhookConfiguration;
using kube::Reply;

constexpr kube::Duration kFileInterval = 1s;
constexpr kube::Duration kSecretInterval = 10s;
constexpr kube::Duration kRetryInterval = 1s;

Result<void> serve(const daemon::KeyPair& pair, daemon::TlsIdentity& identity) {
  return identity.use(pair).map([&](bool changed) {
    if (changed)
      daemon::log(daemon::Level::Info, "serving a new certificate",
                  {{"expires", kube::toTimestamp(*identity.expiry())}});
  });
}

Reply<void> reloadFiles(const CertificateOptions& options, daemon::TlsIdentity& identity) {
  return readCertificateFiles(options)
      .and_then([&](const daemon::KeyPair& pair) { return serve(pair, identity); })
      .map_error([](Error error) { return kube::ApiError{std::move(error)}; });
}

bool trusts(const Reply<WebhookConfiguration>& configuration, std::string_view encodedBundle) {
  const auto hasBundle = [&](const auto& webhook) { return webhook.caBundle == encodedBundle; };
  return configuration && std::ranges::all_of(configuration->webhooks, hasBundle);
}

/// One pass from whatever the API server holds now. Every write names the version that was read, so of
/// two replicas that act at once, one gets a conflict and follows the other on its next pass.
class Reconciliation {
 public:
  Reconciliation(const CertificateOptions& options, kube::Client& client, const std::stop_token& stop)
      : options_(options), client_(client), stop_(stop) {}

  Reply<void> run(daemon::TlsIdentity& identity) {
    // Read before the Secret, so that a bundle is never replaced by an older one.
    const auto mutating = getConfiguration(client_, kube::kMutatingWebhooks, stop_);
    const auto validating = getConfiguration(client_, kube::kValidatingWebhooks, stop_);
    const Reply<Keyring> keyring = renewedKeyring();
    if (!keyring) return tl::unexpected(keyring.error());

    const std::string bundle = kube::toBase64(keyring->bundle());
    const bool published = trusts(mutating, bundle) && trusts(validating, bundle);
    const Reply<void> first = publish(kube::kMutatingWebhooks, mutating, bundle);
    const Reply<void> second = publish(kube::kValidatingWebhooks, validating, bundle);
    // Failing to read a configuration is no reason to go back to the previous certificate.
    const bool handedOver = identity.expiry() == keyring->newest->validity.until;
    const Result<void> used = serve(keyring->serving(now_, published || handedOver).pair, identity);
    if (!used) return kube::failure(used.error().message);
    return first ? second : first;
  }

 private:
  std::optional<Certificate> certificateIn(const manifest::Document& secret, const std::string& stem) const {
    api::Reading reading{secret.root()};
    const auto decoded = [&](const std::string& key) {
      return kube::fromBase64(api::secretValue(api::Field(reading), key)).value_or("");
    };
    const daemon::KeyPair pair{decoded(stem + ".crt"), decoded(stem + ".key")};
    const Result<daemon::Validity> validity = daemon::inspect(pair, options_.hosts);
    if (!validity) return std::nullopt;
    return Certificate{pair, *validity};
  }

  Reply<Keyring> renewedKeyring() {
    const kube::Address address{kube::kSecrets, client_.config().ns, options_.secret};
    const auto secret = client_.get(address, stop_);
    if (!secret) return tl::unexpected(secret.error());
    Keyring keyring{certificateIn(*secret, "tls"), certificateIn(*secret, "previous")};
    if (!keyring.needsRenewal(now_)) return keyring;

    const daemon::Validity validity = validityFrom(now_, options_.lifetime);
    const Result<daemon::KeyPair> pair = daemon::issueSelfSigned(options_.hosts, validity);
    if (!pair) return kube::failure(pair.error().message);
    keyring.renew({*pair, validity}, now_);
    const daemon::KeyPair previous = keyring.previous ? keyring.previous->pair : daemon::KeyPair();

    const api::StringEdits data{{"tls.crt", kube::toBase64(pair->certificate)},
                                {"tls.key", kube::toBase64(pair->key)},
                                {"previous.crt", kube::toBase64(previous.certificate)},
                                {"previous.key", kube::toBase64(previous.key)}};
    const std::string patch = api::secretDataPatch(kube::metadataOf(secret->root(), "resourceVersion"), data);
    const auto written = client_.patch(address, kube::PatchType::Merge, patch, kube::DryRun::No, stop_);
    if (!written) return tl::unexpected(written.error());
    daemon::log(daemon::Level::Info, "issued a certificate",
                {{"expires", kube::toTimestamp(validity.until)}});
    return keyring;
  }

  Reply<void> publish(const kube::Resource& resource, const Reply<WebhookConfiguration>& before,
                      std::string_view encodedBundle) {
    if (!before) return tl::unexpected(before.error());
    WebhookConfiguration after = *before;
    for (auto& webhook : after.webhooks) webhook.caBundle = encodedBundle;
    return updateConfiguration(client_, resource, *before, after, stop_);
  }

  const CertificateOptions& options_;
  kube::Client& client_;
  const std::stop_token& stop_;
  const kube::Time now_ = std::chrono::system_clock::now();
};

}  // namespace

Result<daemon::KeyPair> readCertificateFiles(const CertificateOptions& options) {
  const Result<std::string> certificate = kube::readFile(options.certificateFile);
  if (!certificate) return fail(certificate.error());
  const Result<std::string> key = kube::readFile(options.keyFile);
  if (!key) return fail(key.error());
  return daemon::KeyPair{*certificate, *key};
}

void keepCertificate(const CertificateOptions& options, kube::Client& client, daemon::TlsIdentity& identity,
                     const std::stop_token& stop) {
  const bool fromFiles = options.secret.empty();
  const kube::Duration interval =
      fromFiles ? kFileInterval : std::min(kSecretInterval, options.lifetime / 40);
  std::string problem;
  while (true) {
    const Reply<void> kept =
        fromFiles ? reloadFiles(options, identity) : Reconciliation(options, client, stop).run(identity);
    const std::string earlier = std::exchange(problem, kept ? "" : kept.error().message);
    if (!kept && !kept.error().isConflict() && problem != earlier && !stop.stop_requested())
      daemon::log(daemon::Level::Warning, "cannot keep the certificate up to date", {{"error", problem}});
    if (!kube::sleepFor(kept ? interval : std::min(interval, kRetryInterval), stop)) return;
  }
}

}  // namespace vmfit::webhook
