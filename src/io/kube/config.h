#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "io/kube/system.h"

namespace vmfit::kube {

/// kubectl's connection flags. What is set here overrides the kubeconfig.
struct ConnectionFlags {
  std::string kubeconfig;
  std::string context;
  std::string cluster;
  std::string user;
  std::string ns;
  std::string server;
  std::string tlsServerName;
  std::string certificateAuthority;
  bool insecureSkipTlsVerify = false;
  std::string clientCertificate;
  std::string clientKey;
  std::string token;
  std::string as;
  std::string asUid;
  std::vector<std::string> asGroups;
  std::string requestTimeout;  ///< Such as "30s"; "0" for none.
};

/// Given in place, or as a file that is read again from time to time. Of both, the file counts while it can
/// be read.
struct Material {
  std::string data;
  std::string file;

  bool empty() const { return data.empty() && file.empty(); }
  Result<std::string> read() const;
};

struct Cluster {
  std::string server;
  std::string tlsServerName;
  std::string proxyUrl;  ///< Where empty, the proxy variables of the environment apply.
  Material authority;
  bool insecureSkipTlsVerify = false;
  std::string execConfig;  ///< The JSON of its extension for exec plugins, if it has one.
};

struct ExecPlugin {
  enum class Interactive : std::uint8_t { Never, IfAvailable, Always };

  std::string apiVersion;
  std::vector<std::string> arguments;  ///< The command first.
  Environment environment;
  Interactive interactive = Interactive::IfAvailable;
  bool provideClusterInfo = false;
  std::string installHint;
};

struct Impersonation {
  std::string user;
  std::string uid;
  std::vector<std::string> groups;
  std::vector<std::pair<std::string, std::string>> extra;
};

struct User {
  Material token;
  Material certificate;
  Material key;
  std::optional<ExecPlugin> exec;
  std::string authProvider;  ///< Named only to refuse it.
  Impersonation as;
  bool hasPassword = false;  ///< Likewise only to refuse it.
};

/// All that is needed to talk to one API server as one user.
struct Config {
  Cluster cluster;
  User user;
  std::string ns = "default";
  Duration requestTimeout = std::chrono::seconds(30);  ///< Zero for none.
};

inline constexpr std::string_view kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

/// As kubectl does it: --kubeconfig, else the files of $KUBECONFIG, else ~/.kube/config; and where these
/// name no server, the service account of the pod. Opens no connection.
Result<Config> loadConfig(const ConnectionFlags& flags, const Environment& environment = processEnvironment(),
                          std::string_view serviceAccountFolder = kServiceAccountFolder);

/// Go's notation, such as "1m30s" or "250ms". A bare number is seconds.
Result<Duration> parseDuration(std::string_view text);

}  // namespace vmfit::kube
