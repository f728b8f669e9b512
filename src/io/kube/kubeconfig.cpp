#include "io/kube/kubeconfig.h"

#include <filesystem>

#include "core/api/field.h"
#include "core/base/text.h"
#include "core/manifest/document.h"
#include "core/manifest/json.h"
#include "io/kube/encoding.h"

namespace vmfit::kube {
namespace {

using api::Field;
using Path = std::filesystem::path;

/// Paths in a kubeconfig are relative to that file.
std::string resolved(const Path& folder, std::string_view path) {
  return path.empty() ? "" : (folder / path).string();
}

Material readMaterial(const Field& entry, const std::string& name, const Path& folder) {
  const Field data = entry[name + "-data"];
  if (data.text().empty()) return {.file = resolved(folder, entry[name].text())};
  Result<std::string> bytes = fromBase64(data.text());
  if (!bytes) data.reject(bytes.error().message);
  return {.data = bytes.value_or("")};
}

std::string readExecConfig(const Field& cluster) {
  for (const Field entry : cluster["extensions"].items()) {
    if (entry["name"].text() == "client.authentication.k8s.io/exec" && entry["extension"].present())
      return manifest::toJson(*entry["extension"].node());
  }
  return {};
}

Cluster readCluster(const Field& cluster, const Path& folder) {
  return {.server = cluster["server"].string(),
          .tlsServerName = cluster["tls-server-name"].string(),
          .proxyUrl = cluster["proxy-url"].string(),
          .authority = readMaterial(cluster, "certificate-authority", folder),
          .insecureSkipTlsVerify = cluster["insecure-skip-tls-verify"].isTrue(),
          .execConfig = readExecConfig(cluster)};
}

ExecPlugin readExecPlugin(const Field& exec, const Path& folder) {
  ExecPlugin plugin{.apiVersion = exec["apiVersion"].string(),
                    .arguments = exec["args"].strings(),
                    .provideClusterInfo = exec["provideClusterInfo"].isTrue(),
                    .installHint = exec["installHint"].string()};
  const std::string command = exec["command"].string();
  const bool onPath = command.find('/') == std::string::npos;
  plugin.arguments.insert(plugin.arguments.begin(), onPath ? command : resolved(folder, command));
  for (const Field variable : exec["env"].items())
    plugin.environment[variable["name"].string()] = variable["value"].string();
  if (const auto mode = exec["interactiveMode"].oneOf({"Never", "IfAvailable", "Always"}))
    plugin.interactive = static_cast<ExecPlugin::Interactive>(*mode);
  return plugin;
}

User readUser(const Field& entry, const Path& folder) {
  User user{.token = {.data = entry["token"].string(), .file = resolved(folder, entry["tokenFile"].text())},
            .certificate = readMaterial(entry, "client-certificate", folder),
            .key = readMaterial(entry, "client-key", folder),
            .authProvider = entry["auth-provider"]["name"].string(),
            .as = {entry["as"].string(), entry["as-uid"].string(), entry["as-groups"].strings()},
            .hasPassword = !entry["password"].text().empty()};
  if (entry["exec"].isSet()) user.exec = readExecPlugin(entry["exec"], folder);
  for (const Field values : entry["as-user-extra"].members())
    for (const std::string& value : values.strings()) user.as.extra.emplace_back(values.key(), value);
  return user;
}

void readInto(Kubeconfig& merged, const Field& file, const Path& folder) {
  if (merged.currentContext.empty()) merged.currentContext = file["current-context"].string();
  for (const Field entry : file["clusters"].items())
    merged.clusters.emplace(entry["name"].string(), readCluster(entry["cluster"], folder));
  for (const Field entry : file["users"].items())
    merged.users.emplace(entry["name"].string(), readUser(entry["user"], folder));
  for (const Field entry : file["contexts"].items()) {
    const Field context = entry["context"];
    merged.contexts.emplace(entry["name"].string(),
                            Kubeconfig::Context{context["cluster"].string(), context["user"].string(),
                                                context["namespace"].string()});
  }
}

}  // namespace

Result<void> Kubeconfig::merge(const std::string& path) {
  const auto blame = [&](const Error& error) {
    const std::string line = error.line > 0 ? fmt::format(":{}", error.line) : "";
    return fail("{}{}: {}", printable(path), line, error.message);
  };
  const Result<std::string> text = readFile(path);
  if (!text) return fail(text.error());
  const auto document = manifest::parseYaml(*text);
  if (!document) return blame(document.error());

  api::Reading reading{document->root()};
  std::error_code ignored;
  readInto(*this, Field(reading), std::filesystem::absolute(path, ignored).parent_path());
  if (reading.error) return blame(*reading.error);
  return {};
}

}  // namespace vmfit::kube
