#include "io/kube/config.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <unistd.h>

#include "core/base/text.h"
#include "io/kube/kubeconfig.h"

namespace vmfit::kube {
namespace {

std::string variable(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

void replaceIfGiven(std::string& value, const std::string& flag) {
  if (!flag.empty()) value = flag;
}

Result<Kubeconfig> readFiles(const ConnectionFlags& flags, const Environment& environment) {
  Kubeconfig merged;
  if (!flags.kubeconfig.empty()) return merged.merge(flags.kubeconfig).map([&] { return merged; });

  std::string paths = variable(environment, "KUBECONFIG");
  if (paths.empty()) paths = variable(environment, "HOME") + "/.kube/config";
  for (std::size_t start = 0; start < paths.size();) {
    const std::size_t end = std::min(paths.find(':', start), paths.size());
    const std::string path = paths.substr(start, end - start);
    start = end + 1;
    if (access(path.c_str(), F_OK) != 0) continue;
    if (const Result<void> read = merged.merge(path); !read) return fail(read.error());
  }
  return merged;
}

template <typename Entry>
Result<Entry> entryNamed(const std::map<std::string, Entry>& entries, const std::string& name,
                         std::string_view noun) {
  if (name.empty()) return Entry{};
  if (const auto found = entries.find(name); found != entries.end()) return found->second;
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.push_back(entry.first);
  const std::string_view meant = nearest(name, names);
  return fail("the kubeconfig has no {} \"{}\"{}", noun, printable(name),
              meant.empty() ? "" : fmt::format("; did you mean \"{}\"?", printable(meant)));
}

Result<Config> select(const Kubeconfig& files, const ConnectionFlags& flags) {
  auto context =
      entryNamed(files.contexts, flags.context.empty() ? files.currentContext : flags.context, "context");
  if (!context) return fail(context.error());
  replaceIfGiven(context->cluster, flags.cluster);
  replaceIfGiven(context->user, flags.user);

  const auto cluster = entryNamed(files.clusters, context->cluster, "cluster");
  if (!cluster) return fail(cluster.error());
  // kubectl lets a context name a user that no file defines, and goes on without credentials.
  const auto user = entryNamed(files.users, context->user, "user");
  if (!user && !flags.user.empty()) return fail(user.error());

  Config config{.cluster = *cluster, .user = user.value_or(User{})};
  replaceIfGiven(config.ns, context->ns);
  return config;
}

Result<Config> inCluster(const ConnectionFlags& flags, const Environment& environment,
                         const std::string& folder) {
  const std::string host = variable(environment, "KUBERNETES_SERVICE_HOST");
  const std::string port = variable(environment, "KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    if (!flags.kubeconfig.empty())
      return fail("no cluster is configured: {} has no current context", printable(flags.kubeconfig));
    const std::string files = variable(environment, "KUBECONFIG");
    if (files.empty())
      return fail("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context");
    return fail("no cluster is configured: KUBECONFIG is {}, which is missing or has no current context",
                printable(files));
  }

  Config config;
  const bool ipv6 = host.find(':') != std::string::npos;
  config.cluster.server = fmt::format("https://{}:{}", ipv6 ? "[" + host + "]" : host, port);
  config.cluster.authority.file = folder + "/ca.crt";
  config.user.token.file = folder + "/token";
  replaceIfGiven(config.ns, std::string(trimmed(readFile(folder + "/namespace").value_or(""))));
  replaceIfGiven(config.ns, variable(environment, "POD_NAMESPACE"));
  return config;
}

void applyFlags(Config& config, const ConnectionFlags& flags) {
  replaceIfGiven(config.ns, flags.ns);

  Cluster& cluster = config.cluster;
  replaceIfGiven(cluster.server, flags.server);
  // The file's server name belongs to the file's server.
  if (!flags.server.empty() || !flags.tlsServerName.empty()) cluster.tlsServerName = flags.tlsServerName;
  if (flags.insecureSkipTlsVerify || !flags.certificateAuthority.empty()) {
    cluster.insecureSkipTlsVerify = flags.insecureSkipTlsVerify;
    cluster.authority = {.file = flags.certificateAuthority};
  }

  User& user = config.user;
  if (!flags.token.empty()) user.token = {.data = flags.token};
  if (!flags.clientCertificate.empty()) user.certificate = {.file = flags.clientCertificate};
  if (!flags.clientKey.empty()) user.key = {.file = flags.clientKey};
  replaceIfGiven(user.as.user, flags.as);
  replaceIfGiven(user.as.uid, flags.asUid);
  if (!flags.asGroups.empty()) user.as.groups = flags.asGroups;
}

Result<void> validate(const Config& config) {
  const Cluster& cluster = config.cluster;
  const User& user = config.user;
  if (!cluster.server.starts_with("https://") && !cluster.server.starts_with("http://"))
    return fail("the server \"{}\" is not an http or https URL", printable(cluster.server));
  if (cluster.insecureSkipTlsVerify && !cluster.authority.empty())
    return fail("a certificate authority cannot be combined with insecure-skip-tls-verify");
  if (user.certificate.empty() != user.key.empty())
    return fail("a client certificate and a client key must be given together");
  if (user.as.user.empty() && !(user.as.uid.empty() && user.as.groups.empty() && user.as.extra.empty()))
    return fail("impersonating a group or a UID needs a user as well: pass --as");
  if (!user.authProvider.empty() && user.token.empty())
    return fail("the auth-provider \"{}\" is not supported; use an exec credential plugin, or pass --token",
                printable(user.authProvider));
  if (user.hasPassword && user.token.empty() && user.certificate.empty() && !user.exec)
    return fail(
        "a user name and password are not supported; use a token, a client certificate or an exec credential "
        "plugin");
  return {};
}

}  // namespace

Result<std::string> Material::read() const {
  if (file.empty()) return data;
  Result<std::string> text = readFile(file);
  return text || data.empty() ? text : data;
}

Result<Config> loadConfig(const ConnectionFlags& flags, const Environment& environment,
                          std::string_view serviceAccountFolder) {
  auto config =
      readFiles(flags, environment).and_then([&](const auto& files) { return select(files, flags); });
  if (config && config->cluster.server.empty() && flags.server.empty())
    config = inCluster(flags, environment, std::string(serviceAccountFolder));
  if (!config) return config;

  applyFlags(*config, flags);
  std::string& server = config->cluster.server;
  if (server.find("://") == std::string::npos) server.insert(0, "https://");
  while (server.ends_with('/')) server.pop_back();
  if (!flags.requestTimeout.empty()) {
    const Result<Duration> timeout = parseDuration(flags.requestTimeout);
    if (!timeout) return fail("--request-timeout: {}", timeout.error().message);
    config->requestTimeout = *timeout;
  }
  return validate(*config).map([&] { return *config; });
}

Result<Duration> parseDuration(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr std::array<Unit, 4> kUnits{{{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}}};
  constexpr double kMostMilliseconds = 100 * 365 * 24 * 3600e3;

  const bool bare = text.find_first_not_of("0123456789") == std::string_view::npos;
  const std::string spelled = std::string(text) + (bare ? "s" : "");
  double total = 0;
  for (std::string_view rest = spelled; !rest.empty();) {
    double number = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number, std::chars_format::fixed);
    rest = {end, rest.end()};
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& u) { return rest.starts_with(u.first); });
    const bool inRange = number >= 0 && number <= kMostMilliseconds;
    if (error != std::errc() || unit == kUnits.end() || !inRange)
      return fail("\"{}\" is not a duration such as 30s, 5m or 1h30m", printable(text));
    total += number * unit->second;
    rest.remove_prefix(unit->first.size());
  }
  if (total > kMostMilliseconds) return fail("\"{}\" is longer than 100 years", printable(text));
  return std::chrono::ceil<Duration>(std::chrono::duration<double, std::milli>(total));
}

}  // namespace vmfit::kube
