#include "io/kube/credentials.h"

#include <unistd.h>

#include "core/api/field.h"
#include "core/base/text.h"
#include "core/manifest/document.h"
#include "core/manifest/json.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;

/// The kubelet replaces a service account's token well before it expires; client-go looks this often.
constexpr auto kFileLifetime = 1min;
constexpr Duration kPluginTimeout = 1min;
/// Time for a person to log in through a browser.
constexpr Duration kInteractivePluginTimeout = 10min;

std::string execInfo(const Config& config, const std::string& authority, bool interactive) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", config.user.exec->apiVersion).member("kind", "ExecCredential");
  json.key("spec").beginObject().member("interactive", interactive);
  if (config.user.exec->provideClusterInfo) {
    const Cluster& cluster = config.cluster;
    json.key("cluster").beginObject().member("server", cluster.server);
    if (!cluster.tlsServerName.empty()) json.member("tls-server-name", cluster.tlsServerName);
    if (cluster.insecureSkipTlsVerify) json.member("insecure-skip-tls-verify", true);
    if (!authority.empty()) json.member("certificate-authority-data", toBase64(authority));
    if (!cluster.proxyUrl.empty()) json.member("proxy-url", cluster.proxyUrl);
    if (!cluster.execConfig.empty()) json.key("config").raw(cluster.execConfig);
    json.endObject();
  }
  json.endObject().endObject();
  return text;
}

Credentials readExecCredential(const api::Field& reply, std::string_view apiVersion) {
  reply.required("kind").oneOf({"ExecCredential"});
  reply.required("apiVersion").oneOf({apiVersion});
  const api::Field status = reply.required("status");
  Credentials issued{.token = status["token"].string(),
                     .certificate = status["clientCertificateData"].string(),
                     .key = status["clientKeyData"].string()};
  if (issued.certificate.empty() != issued.key.empty() || (issued.token.empty() && issued.key.empty()))
    status.reject("needs a token, or a certificate with its key");
  if (const api::Field expiry = status["expirationTimestamp"]; expiry.present()) {
    const Result<Time> time = fromTimestamp(expiry.text());
    if (!time) expiry.reject(time.error().message);
    issued.renewAt = time.value_or(Time());
  }
  return issued;
}

Result<Credentials> runPlugin(const Config& config, const std::string& authority,
                              const std::stop_token& stop) {
  const ExecPlugin& plugin = *config.user.exec;
  if (plugin.apiVersion != "client.authentication.k8s.io/v1" &&
      plugin.apiVersion != "client.authentication.k8s.io/v1beta1")
    return fail("has the unknown apiVersion \"{}\"", printable(plugin.apiVersion));
  const bool interactive = plugin.interactive != ExecPlugin::Interactive::Never && isatty(STDIN_FILENO) == 1;
  if (plugin.interactive == ExecPlugin::Interactive::Always && !interactive)
    return fail("needs a terminal on standard input");

  Command command{.arguments = plugin.arguments,
                  .environment = plugin.environment,
                  .readsTerminal = interactive,
                  .timeout = interactive ? kInteractivePluginTimeout : kPluginTimeout};
  command.environment.merge(processEnvironment());
  command.environment["KUBERNETES_EXEC_INFO"] = execInfo(config, authority, interactive);
  const Result<std::string> output = outputOf(command, stop);
  if (!output)
    return fail("{}{}{}", output.error().message, plugin.installHint.empty() ? "" : ". ",
                printable(trimmed(plugin.installHint)));

  auto issued = manifest::parseJson(*output).and_then([&](const manifest::Document& reply) {
    return api::readWith([&](const auto& root) { return readExecCredential(root, plugin.apiVersion); },
                         reply.root());
  });
  if (!issued) return fail("printed no valid ExecCredential: {}", issued.error().message);
  issued->authority = authority;
  return issued;
}

Result<Credentials> obtain(const Config& config, Time now, const std::stop_token& stop) {
  // Like kubectl, never send credentials in the clear.
  if (!config.cluster.server.starts_with("https://")) return Credentials{};

  const User& user = config.user;
  const auto authority = config.cluster.authority.read();
  const auto token = user.token.read();
  const auto certificate = user.certificate.read();
  const auto key = user.key.read();
  for (const auto* part : {&authority, &token, &certificate, &key})
    if (!*part) return fail(part->error());
  if (!user.exec || !user.token.empty() || !user.certificate.empty())
    return Credentials{*authority, std::string(trimmed(*token)), *certificate, *key, now + kFileLifetime};

  return runPlugin(config, *authority, stop).map_error([&](const Error& error) {
    return Error{fmt::format("the credential plugin \"{}\" {}", printable(user.exec->arguments.front()),
                             error.message)};
  });
}

}  // namespace

Result<std::shared_ptr<const Credentials>> CredentialSource::current(Time now, const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (current_ && now < current_->renewAt) return current_;
  Result<Credentials> renewed = obtain(config_, now, stop);
  // A file may be missing for a moment while it is replaced; what it held is good until it is refused.
  if (!renewed && current_ && !config_.user.exec) return current_;
  if (!renewed) return fail(renewed.error());
  current_ = std::make_shared<const Credentials>(std::move(*renewed));
  return current_;
}

void CredentialSource::refused(const std::shared_ptr<const Credentials>& credentials) {
  const std::scoped_lock lock(mutex_);
  if (current_ == credentials) current_.reset();
}

}  // namespace vmfit::kube
