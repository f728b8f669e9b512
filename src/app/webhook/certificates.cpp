#include "app/webhook/certificates.h"

#include <algorithm>

#include "app/webhook/renewal.h"
#include "core/manifest/json.h"
#include "io/daemon/log.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;
using kube::Reply;
using manifest::Document;
using manifest::Value;

constexpr kube::Duration kFileInterval = 1s;
constexpr kube::Duration kSecretInterval = 10s;
constexpr kube::Duration kRetryInterval = 1s;

Result<void> present(const daemon::KeyPair& pair, daemon::TlsIdentity& identity) {
  return identity.use(pair).map([&](bool changed) {
    if (changed)
      daemon::log(daemon::Level::Info, "serving a new certificate",
                  {{"expires", kube::toTimestamp(*identity.expiry())}});
  });
}

Reply<void> reloadFiles(const CertificateOptions& options, daemon::TlsIdentity& identity) {
  return readCertificateFiles(options)
      .and_then([&](const daemon::KeyPair& pair) { return present(pair, identity); })
      .map_error([](Error error) { return kube::ApiError{std::move(error)}; });
}

std::span<const Value> webhooksOf(const Document& configuration) {
  const Value* webhooks = configuration.root().find("webhooks");
  return webhooks ? webhooks->children : std::span<const Value>();
}

bool trusts(const Document& configuration, std::string_view encodedBundle) {
  return std::ranges::all_of(webhooksOf(configuration), [&](const Value& webhook) {
    const Value* client = webhook.find("clientConfig");
    return client != nullptr && client->stringAt("caBundle") == encodedBundle;
  });
}

/// One pass from whatever the API server holds now. Every write names the version that was read, so of
/// two replicas that act at once, one gets a conflict and follows the other on its next pass.
class Reconciliation {
 public:
  Reconciliation(const CertificateOptions& options, kube::Client& client, const std::stop_token& stop)
      : options_(options), client_(client), stop_(stop) {}

  Reply<void> run(daemon::TlsIdentity& identity) {
    // Read before the Secret, so that a bundle is never replaced by an older one.
    const Reply<Document> mutating = client_.get(addressOf(kube::kMutatingWebhooks), stop_);
    const Reply<Document> validating = client_.get(addressOf(kube::kValidatingWebhooks), stop_);
    const Reply<Keyring> keyring = renewedKeyring();
    if (!keyring) return tl::unexpected(keyring.error());

    const std::string bundle = kube::toBase64(keyring->bundle());
    const bool published = mutating && validating && trusts(*mutating, bundle) && trusts(*validating, bundle);
    const Reply<void> first = publish(kube::kMutatingWebhooks, mutating, bundle);
    const Reply<void> second = publish(kube::kValidatingWebhooks, validating, bundle);
    // Failing to read a configuration is no reason to go back to the previous certificate.
    const bool handedOver = identity.expiry() == keyring->newest->validity.until;
    if (const Result<void> used = present(keyring->serving(now_, published || handedOver).pair, identity);
        !used)
      return tl::unexpected(kube::ApiError{used.error()});
    return first ? second : first;
  }

 private:
  static kube::Address addressOf(const kube::Resource& resource) { return {resource, "", "vmfit"}; }

  std::optional<Certificate> certificateIn(const Document& secret, const std::string& stem) const {
    const Value* data = secret.root().find("data");
    if (!data) return std::nullopt;
    const daemon::KeyPair pair{kube::fromBase64(data->stringAt(stem + ".crt")).value_or(""),
                               kube::fromBase64(data->stringAt(stem + ".key")).value_or("")};
    const Result<daemon::Validity> validity = daemon::inspect(pair, options_.hosts);
    if (!validity) return std::nullopt;
    return Certificate{pair, *validity};
  }

  Keyring keyringIn(const Document& secret) const {
    return {certificateIn(secret, "tls"), certificateIn(secret, "previous")};
  }

  Reply<Keyring> renewedKeyring() {
    const kube::Address address{kube::kSecrets, client_.config().ns, options_.secret};
    const Reply<Document> secret = client_.get(address, stop_);
    if (!secret) return tl::unexpected(secret.error());
    Keyring keyring = keyringIn(*secret);
    if (!keyring.needsRenewal(now_)) return keyring;

    const daemon::Validity validity = validityFrom(now_, options_.lifetime);
    const Result<daemon::KeyPair> pair = daemon::issueSelfSigned(options_.hosts, validity);
    if (!pair) return tl::unexpected(kube::ApiError{pair.error()});
    keyring.renew({*pair, validity}, now_);
    const daemon::KeyPair previous = keyring.previous ? keyring.previous->pair : daemon::KeyPair();

    std::string patch;
    manifest::JsonWriter json(patch);
    json.beginObject().key("metadata").beginObject();
    json.member("resourceVersion", kube::metadataOf(secret->root(), "resourceVersion")).endObject();
    json.key("data").beginObject();
    json.member("tls.crt", kube::toBase64(pair->certificate)).member("tls.key", kube::toBase64(pair->key));
    json.member("previous.crt", kube::toBase64(previous.certificate));
    json.member("previous.key", kube::toBase64(previous.key)).endObject().endObject();
    return client_.patch(address, kube::PatchType::Merge, patch, kube::DryRun::No, stop_)
        .map([&](const Document&) {
          daemon::log(daemon::Level::Info, "issued a certificate",
                      {{"expires", kube::toTimestamp(validity.until)}});
          return keyring;
        });
  }

  Reply<void> publish(const kube::Resource& resource, const Reply<Document>& configuration,
                      std::string_view encodedBundle) {
    if (!configuration) return tl::unexpected(configuration.error());
    if (trusts(*configuration, encodedBundle)) return {};

    std::string patch;
    manifest::JsonWriter json(patch);
    const auto set = [&](std::string_view path, std::string_view value) {
      json.beginObject().member("op", "add").member("path", path).member("value", value).endObject();
    };
    json.beginArray();
    set("/metadata/resourceVersion", kube::metadataOf(configuration->root(), "resourceVersion"));
    for (std::size_t index = 0; index < webhooksOf(*configuration).size(); ++index)
      set(fmt::format("/webhooks/{}/clientConfig/caBundle", index), encodedBundle);
    json.endArray();
    return client_.patch(addressOf(resource), kube::PatchType::Json, patch, kube::DryRun::No, stop_)
        .map([](const Document&) {});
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
