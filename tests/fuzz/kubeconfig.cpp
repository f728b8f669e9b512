#include <cstddef>
#include <cstdint>
#include <string_view>

#include "io/kube/config.h"
#include "require.h"
#include "scratch.h"

// Loading opens no connection, runs no plugin, and reads no file that the kubeconfig names.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using vmfit::fuzz::require;
  using vmfit::kube::loadConfig;
  static const vmfit::fuzz::Scratch folder;

  const std::string file = folder.write("config", {reinterpret_cast<const char*>(data), size});
  const auto config = loadConfig({.kubeconfig = file}, {}, folder.path());
  if (!config) {
    require(!config.error().message.empty(), "a refusal has a reason");
    return 0;
  }
  const std::string& server = config->cluster.server;
  require(server.starts_with("https://") || server.starts_with("http://"), "the server is an HTTP URL");
  require(config->user.certificate.empty() == config->user.key.empty(), "a certificate has its key");
  require(!config->ns.empty(), "there is a namespace");

  const auto twice = loadConfig({}, {{"KUBECONFIG", file + ":" + file}}, folder.path());
  require(twice && twice->cluster.server == server && twice->user.token.data == config->user.token.data,
          "a file that is merged with itself stays the same");
  return 0;
}
